"""Linux with X11: AT-SPI for the tree, xdotool for input, Pillow for pictures."""

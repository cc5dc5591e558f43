"""macOS: pyobjc for the tree and the keyboard; cliclick, osascript and screencapture."""

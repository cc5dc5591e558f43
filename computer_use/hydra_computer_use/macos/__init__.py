"""macOS: pyobjc for the tree and the probes; cliclick, osascript and screencapture."""

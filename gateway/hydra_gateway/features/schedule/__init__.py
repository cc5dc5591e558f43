"""Tasks: messages that the clock sends."""

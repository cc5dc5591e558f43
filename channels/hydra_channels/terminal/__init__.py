"""The terminal, for the person at the keyboard or a script."""

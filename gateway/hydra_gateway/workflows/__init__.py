"""Workflows. Each is the function `workflow` in `<name>/flow.py`, written over `engine/`."""

"""Runs against programs that we did not write. The suite skips these files; name one to run it."""

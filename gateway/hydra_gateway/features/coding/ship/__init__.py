"""Committing a session's change, and merging it into the user's checkout."""

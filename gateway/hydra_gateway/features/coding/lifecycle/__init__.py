"""Choosing or starting a session, keeping it current, and removing it."""

"""Turns: queued, run, shown while they run, and always brought to an end."""

"""Wiring the parts together, and their life from start to stop."""

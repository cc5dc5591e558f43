"""Coding turns: an agent session in a project, and what it may do there."""

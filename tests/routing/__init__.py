"""Labelled messages for the router, and the trainer that fits its weights."""

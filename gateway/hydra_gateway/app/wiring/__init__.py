"""Builds every part with plain constructor calls: one class for each area, from the bottom up."""

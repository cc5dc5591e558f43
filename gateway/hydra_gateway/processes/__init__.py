"""Child processes: what they are given, and how none outlives Hydra."""

"""Hydra on a hard day, judged from outside. See docs/internals/reliability.md."""

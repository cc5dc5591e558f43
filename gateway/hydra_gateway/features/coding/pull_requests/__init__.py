"""A pull request's life: writing it, watching it, answering it, and merging it."""

"""A look back at finished runs, for their lessons."""

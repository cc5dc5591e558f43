"""Notes, and searching and forgetting what was said."""

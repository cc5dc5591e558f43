"""What Hydra knows of a project: its origin, its own files, and what is watched there."""

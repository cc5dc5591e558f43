"""Pictures of a project's web app, before and after a turn."""

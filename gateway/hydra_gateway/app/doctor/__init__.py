"""Checks of an installation. None of them changes it, or disturbs a Hydra that is running."""

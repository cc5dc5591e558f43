"""Settings: where they come from, what they are, and what is wrong with them."""

from hydra_gateway.base.settings.declarations import Part, Problem, Settings
from hydra_gateway.base.settings.loader import SettingsError, load_settings

__all__ = ["Part", "Problem", "Settings", "SettingsError", "load_settings"]

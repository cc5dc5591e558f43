"""What Copilot needs installed."""

from importlib.util import find_spec
from pathlib import Path

from hydra_gateway.base.settings import Settings
from hydra_gateway.features.chat.copilot.login import Source, read_login
from hydra_gateway.tools.agents.presets import Preset, find_program, presets

NO_SDK = (
    "Copilot's library is not installed. Start Hydra again with scripts/start.sh, "
    "or run: pip install 'hydra-gateway[copilot]'"
)


def preset_named(name: str, settings: Settings) -> Preset:
    return next(preset for preset in presets(settings) if preset.name == name)


def find(name: str, settings: Settings) -> Path | None:
    return find_program(preset_named(name, settings), settings)


def has_sdk() -> bool:
    return find_spec("copilot") is not None


def needs_sdk(settings: Settings) -> bool:
    """Whether the settings call for the SDK, and with it the CLI that is its runtime."""
    if login := read_login(settings):
        return login.source is not Source.OPENCODE
    given = settings.use_copilot or settings.copilot_token or settings.github_client_id
    return bool(given) or "copilot" in settings.chat_providers

"""What Copilot needs installed."""

from importlib.util import find_spec
from pathlib import Path

from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.features.chat.copilot.login import Source, read_login
from hydra_gateway.tools import extras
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


def can_install(settings: Settings) -> bool:
    """Whether the SDK or the CLI is missing, and the start script is at hand to add them."""
    return extras.can_install(settings) and not (has_sdk() and find("copilot", settings))


async def install(settings: Settings, children: Children) -> None:
    """Add the SDK and the CLI. Where that fails, what was there before is used."""
    await extras.install(settings, children, "copilot", str(settings.home / "agent"))


def needs_sdk(settings: Settings) -> bool:
    """Whether the settings call for the SDK, and with it the CLI that is its runtime."""
    if (login := read_login(settings)) and login.source is not Source.OPENCODE:
        return True
    given = settings.use_copilot or settings.copilot_token or settings.github_client_id
    return bool(given) or "copilot" in settings.chat_providers

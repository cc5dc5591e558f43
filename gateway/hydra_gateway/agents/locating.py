"""Finding the agent's program."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from hydra_gateway.settings import Settings


def is_opencode(command: Sequence[str]) -> bool:
    return Path(command[0]).stem.lower() == "opencode"


def find_program(settings: Settings) -> Path | None:
    """On PATH, or else where the start script installs it."""
    installed = settings.home / "agent" / "node_modules" / ".bin"
    places = os.pathsep.join((settings.variables.get("PATH", os.defpath), str(installed)))
    found = shutil.which(Path(settings.agent[0]).expanduser(), path=places)
    return Path(found).absolute() if found else None

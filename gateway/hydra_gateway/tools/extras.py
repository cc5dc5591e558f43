"""Installing one of Hydra's extras while it runs, with the script that started it."""

import asyncio
import logging
from importlib import invalidate_caches
from subprocess import DEVNULL, PIPE

from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.settings.loader import secrets_in

log = logging.getLogger(__name__)

_START_SCRIPT = "HYDRA_START_SCRIPT"
_INSTALL_SECONDS = 600


def can_install(settings: Settings) -> bool:
    return _START_SCRIPT in settings.variables


async def install(settings: Settings, children: Children, extra: str, *arguments: str) -> None:
    """A failure is only logged, so the caller looks again for what it needs."""
    given = settings.variables
    environment = {name: text for name, text in given.items() if not any(secrets_in({name: text}))}
    command = (given[_START_SCRIPT], "--install", extra, *arguments)
    pipes = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": PIPE}
    try:
        child = await children.start(command, environment, settings.home, mark=None, **pipes)
        try:
            _, said = await asyncio.wait_for(child.process.communicate(), _INSTALL_SECONDS)
        finally:
            await child.stop()
        if child.process.returncode:
            log.warning("Installing %s failed: %s", extra, said[-2000:].decode(errors="replace"))
    except OSError as error:  # A timeout is one too.
        log.warning("Installing %s failed: %r", extra, error)
    invalidate_caches()

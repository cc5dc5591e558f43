"""Handlers for `hydra-bot status`, the desktop probe, and the restart after `hydra-bot restore`."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from hydra_gateway.app.control_socket.server import Call, Refusal
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.overview import Overview
from hydra_gateway.commands.restart import Restarts
from hydra_gateway.tools.agents.pool import Agents

if TYPE_CHECKING:
    from hydra_gateway.features.desktop.runner import DesktopRunner


async def probe_desktop(
    settings: Settings, runner: Callable[[], "DesktopRunner"], call: Call
) -> dict[str, object]:
    """Run the desktop's checks in the daemon.

    `findings` holds the fields of each `Finding`, and `program` is what needs the permissions.
    """
    from hydra_gateway.app.doctor.daemon import probe_here

    if (in_use := runner().desktop_in_use).locked():  # The probe moves the pointer.
        raise Refusal("A desktop task is running. Try again when it has ended.")
    async with in_use:
        findings = await probe_here(settings)
    return {"findings": [each._asdict() for each in findings], "program": sys.executable}


async def status(
    overview: Overview, agents: Agents, redactor: Redactor, call: Call
) -> dict[str, object]:
    """The daemon's status.

    `lines` and each `detail` are worded for people; programs should read a channel's `connection`.
    """
    health, clean = overview.health, redactor.clean
    return {
        "pid": os.getpid(),
        "lines": [clean(line) for line in overview.lines(agents.default)],
        "channels": {
            name: {"connection": each.connection, "detail": clean(health.describe(name))}
            for name, each in health.channels.items()
        },
    }


async def restart(restarts: Restarts, call: Call) -> dict[str, object]:
    if obstacle := restarts.obstacle():
        raise Refusal(obstacle)
    restarts.ask()
    return {}

"""`hydra-bot status`, and the restart that `hydra-bot restore` asks for."""

import os

from hydra_gateway.agents.pool import Agents
from hydra_gateway.commands.information import overview
from hydra_gateway.commands.restarting import Restarts
from hydra_gateway.control.requests import Call, Refusal
from hydra_gateway.health import Health
from hydra_gateway.redaction import Redactor
from hydra_gateway.services import Services


async def status(parts: Services, call: Call) -> dict[str, object]:
    """`lines` and each `detail` are worded for people. Programs go by a channel's `connection`."""
    health, clean = parts[Health], parts[Redactor].clean
    return {
        "pid": os.getpid(),
        "lines": [clean(line) for line in parts.call(overview, parts[Agents].default)],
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

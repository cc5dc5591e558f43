"""`hydra-bot status`, and the restart that `hydra-bot restore` asks for."""

import os

from hydra_gateway.agents.pool import Agents
from hydra_gateway.commands.information import overview
from hydra_gateway.commands.restarting import Restarts
from hydra_gateway.control.requests import Call, Refusal
from hydra_gateway.redaction import Redactor
from hydra_gateway.services import Services


async def status(parts: Services, call: Call) -> dict[str, object]:
    lines = parts.call(overview, parts[Agents].default)
    return {"pid": os.getpid(), "lines": [parts[Redactor].clean(line) for line in lines]}


async def restart(restarts: Restarts, call: Call) -> dict[str, object]:
    if obstacle := restarts.obstacle():
        raise Refusal(obstacle)
    restarts.ask()
    return {}

"""What features work with: attachments, agents and projects."""

import asyncio
from collections.abc import Mapping
from functools import partial

from hydra_channels.protocol import Channel
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.retention import prune
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.tools.workspace.projects import Projects


class ToolParts:
    def __init__(self, core: CoreParts, channels: Mapping[str, Channel]) -> None:
        settings, children = core.settings, core.children
        redactor, timing = core.redactor, core.timing
        self.attachments = Attachments(channels, settings, redactor, timing)
        self.agents = Agents(settings, children, redactor, timing)
        self.consent = ModelConsent(core.facts, core.decisions)
        self.projects = Projects(settings, core.database)
        for part in (self.attachments, self.agents):
            core.lifetime.closes(part.close)
        core.lifetime.runs(partial(_prune_daily, core.database, self.attachments, timing))


async def _prune_daily(database: Database, attachments: Attachments, timing: Timing) -> None:
    await asyncio.sleep(60)  # Out of the way of the backlog that a start brings.
    while True:
        await prune(database, timing.now())
        await asyncio.to_thread(attachments.expire)
        await asyncio.sleep(DAY)

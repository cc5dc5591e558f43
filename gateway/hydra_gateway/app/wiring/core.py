"""Wires the path that every message takes."""

import asyncio
from collections.abc import Mapping
from functools import partial

from hydra_channels.protocol import Channel
from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.health import Health
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.processes import Children
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.services import Services
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.retention import prune
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.commands.interruptions import Interruptions
from hydra_gateway.commands.revision_notes import RevisionNotes
from hydra_gateway.commands.runner import CommandRunner
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.core.access.pairing import Pairing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.ledger import Ledger, Observers
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.closed_places import ClosedPlaces
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.tools.files.runner import AttachmentRunner

_SEND_GRACE = 3


def wire(parts: Services, channels: Mapping[str, Channel]) -> None:
    settings, database = parts[Settings], parts[Database]
    redactor, timing, lifetime = parts[Redactor], parts[Timing], parts[Lifetime]
    parts.build(Facts, MovedGroups, LocalTime)
    parts.add(Outbox(database, channels, parts[MovedGroups], redactor, timing))
    parts.add(Access(database, settings.owners, channels, timing))
    parts.add(Health(channels, timing))
    parts.add(Attachments(channels, settings, redactor, timing))
    parts.add(Children(settings.home / "run" / "children"))
    parts.build(
        Links, OwnerNotices, Decisions, Pairing, TurnRecords, Conversations, Observers, Ledger
    )
    parts.build(Turns, RevisionNotes, Interruptions, Dispatch, ClosedPlaces, Admission)
    parts[Runners][Route.COMMAND] = CommandRunner(parts)
    parts[Runners][Route.UNPACK] = parts.call(AttachmentRunner)
    lifetime.closes(partial(parts[Outbox].close, _SEND_GRACE))
    lifetime.closes(parts[Attachments].close)
    lifetime.runs(partial(_keep_tidy, database, parts[Attachments], timing))


async def _keep_tidy(database: Database, files: Attachments, timing: Timing) -> None:
    await asyncio.sleep(60)  # Out of the way of the backlog that a start brings.
    while True:
        prune(database, timing.now())
        await asyncio.to_thread(files.expire)
        await asyncio.sleep(DAY)

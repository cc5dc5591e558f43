"""Wires the path that every message takes."""

import asyncio
from collections.abc import Mapping
from functools import partial

from hydra_channels.protocol import Channel
from hydra_gateway.access.advice import Advice
from hydra_gateway.access.links import Links
from hydra_gateway.access.pairing import Pairing
from hydra_gateway.access.roles import Access
from hydra_gateway.commands.interruptions import Interruptions
from hydra_gateway.commands.revising import Revising
from hydra_gateway.commands.slow import SlowCommands
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.decisions import Decisions
from hydra_gateway.delivery.moves import Moves
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.files.receiving import Files
from hydra_gateway.files.unpacking import Unpacking
from hydra_gateway.health import Health
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.closed_places import ClosedPlaces
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.local_time import LocalTime
from hydra_gateway.processes.children import Children
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts
from hydra_gateway.store.upkeep import prune
from hydra_gateway.timing import DAY, Timing
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.ledger import Ledger, Observers
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import TurnRecords
from hydra_gateway.turns.runner import Runners

_SEND_GRACE = 3


def wire(parts: Services, channels: Mapping[str, Channel]) -> None:
    settings, database = parts[Settings], parts[Database]
    redactor, timing, lifetime = parts[Redactor], parts[Timing], parts[Lifetime]
    parts.build(Facts, Moves, LocalTime)
    parts.add(Outbox(database, channels, parts[Moves], redactor, timing))
    parts.add(Access(database, settings.owners, channels, timing))
    parts.add(Health(channels, timing))
    parts.add(Files(channels, settings, redactor, timing))
    parts.add(Children(settings.home / "run" / "children"))
    parts.build(Links, Advice, Decisions, Pairing, TurnRecords, Conversations, Observers, Ledger)
    parts.build(Turns, Revising, Interruptions, Dispatch, ClosedPlaces, Admission)
    parts[Runners][Route.COMMAND] = SlowCommands(parts)
    parts[Runners][Route.UNPACK] = parts.call(Unpacking)
    lifetime.closes(partial(parts[Outbox].close, _SEND_GRACE))
    lifetime.closes(parts[Files].close)
    lifetime.runs(partial(_keep_tidy, database, parts[Files], timing))


async def _keep_tidy(database: Database, files: Files, timing: Timing) -> None:
    await asyncio.sleep(60)  # Out of the way of the backlog that a start brings.
    while True:
        prune(database, timing.now())
        await asyncio.to_thread(files.expire)
        await asyncio.sleep(DAY)

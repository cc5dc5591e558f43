"""Wires scheduled tasks."""

from functools import partial

from hydra_gateway.access.links import Links
from hydra_gateway.commands.as_tasks import send_as_author
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.health import Health
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.schedule.firing import Firing
from hydra_gateway.schedule.runs import Runs
from hydra_gateway.schedule.tasks import Schedules
from hydra_gateway.schedule.waking import Waking
from hydra_gateway.schedule.zones import Zones
from hydra_gateway.services import Services
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.queue import Turns


def wire(parts: Services) -> None:
    parts.build(Zones, Schedules, Runs)
    send = partial(send_as_author, parts[Dispatch].handle, parts[Links])
    parts.add(Firing(parts[Schedules], parts[Runs], parts[Turns], parts[Ledger], send))
    parts.build(Waking)
    parts[Health].reporters.append(parts[Waking].report)
    parts[Lifetime].runs(parts[Waking].run)

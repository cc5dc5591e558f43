"""Wires scheduled tasks."""

from functools import partial

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.health import Health
from hydra_gateway.base.services import Services
from hydra_gateway.commands.as_tasks import send_as_author
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.schedule.launcher import TaskLauncher
from hydra_gateway.features.schedule.runs import TaskRuns
from hydra_gateway.features.schedule.scheduler import Scheduler
from hydra_gateway.features.schedule.tasks import Schedules
from hydra_gateway.features.schedule.zones import Zones
from hydra_gateway.intake.dispatch import Dispatch


def wire(parts: Services) -> None:
    parts.build(Zones, Schedules, TaskRuns)
    send = partial(send_as_author, parts[Dispatch].handle, parts[Links])
    parts.add(TaskLauncher(parts[Schedules], parts[TaskRuns], parts[Turns], parts[Ledger], send))
    parts.build(Scheduler)
    parts[Health].reporters.append(parts[Scheduler].report)
    parts[Lifetime].runs(parts[Scheduler].run)

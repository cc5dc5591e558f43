"""A run's trace: everything that happened, in order, and never changed afterwards."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

from sqlalchemy import func, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.workflows import events, runs
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.workflows.limits import Used

PROMPT = "prompt"
"""Noted before it is sent, so that a call which a crash cuts off still counts."""
REPLY = "reply"


@frozen
class Event:
    run_id: int
    kind: str
    key: str = ""
    text: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    tier: str = ""
    model: str = ""
    seconds: float = 0
    cost: float | None = None
    tokens_in: int = 0
    tokens_out: int = 0
    at: float = 0
    id: int = 0


@frozen
class Trace:
    database: Database
    redactor: Redactor
    timing: Timing

    def add(self, event: Event) -> None:
        if not self.database.value(select(runs.c.id).where(runs.c.id == event.run_id)):
            return  # It has been forgotten, and its turn is winding down.
        text = well_formed(self.redactor.clean(event.text))
        values = vars(replace(event, at=self.timing.now(), text=text))
        self.database.insert(events, {name: v for name, v in values.items() if name != "id"})

    def of(self, run_id: int, *kinds: str) -> list[Event]:
        query = events.select().where(events.c.run_id == run_id).order_by(events.c.id)
        found = self.database.all(query.where(events.c.kind.in_(kinds)) if kinds else query)
        return [Event(**row) for row in found]

    def used(self, run_id: int, prefix: str = "") -> Used:
        """What the steps whose keys start with `prefix` have used."""
        query = select(
            func.count().filter(events.c.kind == PROMPT).label("calls"),
            (func.coalesce(func.sum(events.c.seconds), 0) / float(MINUTE)).label("minutes"),
            func.coalesce(func.sum(events.c.cost), 0).label("dollars"),
            func.count().filter(events.c.kind == REPLY, events.c.cost.is_(None)).label("unpriced"),
        ).where(events.c.run_id == run_id, func.substr(events.c.key, 1, len(prefix)) == prefix)
        return Used(**self.database.all(query)[0])

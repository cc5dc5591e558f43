"""Adding up the traces of all runs, and the strong tier's price to compare them with."""

import asyncio
from collections import Counter
from dataclasses import astuple
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.tables.workflows import events
from hydra_gateway.base.timing import DAY
from hydra_gateway.workflows.draft import ACCEPTED, REJECTED
from hydra_gateway.workflows.trace import PROMPT, REPLY

CHEAPER = ("fast", "standard")
TIERS = (*CHEAPER, "strong", "second")
_SLICE = 30 * DAY


@frozen
class Figures:
    calls: int = 0
    priced: int = 0
    """The calls whose cost was reported. One that a crash cut off reported nothing."""
    counted: int = 0
    """Those whose tokens were."""
    dollars: float = 0
    tokens_in: int = 0
    tokens_out: int = 0
    accepted: int = 0
    rejected: int = 0

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def tokens(self) -> int:
        return self.tokens_in + self.tokens_out

    @property
    def unpriced(self) -> int:
        return max(0, self.calls - self.priced)

    @property
    def uncounted(self) -> int:
        return max(0, self.calls - self.counted)

    @property
    def drafts(self) -> int:
        return self.accepted + self.rejected


async def by_tier(database: Database, since: float) -> dict[str, Figures]:
    """Figures for each tier that was used. It reads a month at a time, to let chat go on."""
    found = {}
    for tier in TIERS:
        total, start = Figures(), since
        while (first := _first(database, tier, start)) is not None:
            start = first + _SLICE
            total += _between(database, tier, first, start)
            await asyncio.sleep(0)
        if total.calls or total.drafts:
            found[tier] = total
    return found


def _first(database: Database, tier: str, since: float) -> float | None:
    times = (
        database.value(select(func.min(events.c.at)).where(_of(kind, tier), events.c.at >= since))
        for kind in (PROMPT, REPLY, ACCEPTED, REJECTED)
    )
    return min((at for at in times if at is not None), default=None)


def _between(database: Database, tier: str, start: float, end: float) -> Figures:
    within, counts = (events.c.at >= start, events.c.at < end), Counter[str]()
    for kind in (PROMPT, ACCEPTED, REJECTED):
        counts[kind] = database.value(select(func.count()).where(_of(kind, tier), *within))
    sums = select(
        func.count(events.c.cost).label("priced"),
        func.count().filter(events.c.tokens_in + events.c.tokens_out > 0).label("counted"),
        func.coalesce(func.sum(events.c.cost), 0).label("dollars"),
        func.coalesce(func.sum(events.c.tokens_in), 0).label("tokens_in"),
        func.coalesce(func.sum(events.c.tokens_out), 0).label("tokens_out"),
    ).where(_of(REPLY, tier), *within)
    (replies,) = database.all(sums)
    return Figures(counts[PROMPT], **replies, accepted=counts[ACCEPTED], rejected=counts[REJECTED])


def _of(kind: str, tier: str) -> ColumnElement[bool]:
    return (events.c.kind == kind) & (events.c.tier == tier)


_FACT = "strong tier's price"


class Price(NamedTuple):
    model: str
    dollars_in: float
    """For a million tokens."""
    dollars_out: float

    def of(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self.dollars_in + tokens_out * self.dollars_out) / 1e6


def strong_price(facts: Facts, settings: Settings) -> Price | None:
    """The stored price, or None if there is none or the tier now has another model."""
    setting, *price = facts.get(_FACT) or [None]
    return Price(*price) if price and setting == settings.model_strong else None


def keep_strong_price(facts: Facts, settings: Settings, price: Price) -> None:
    if price != strong_price(facts, settings):
        facts.set(_FACT, [settings.model_strong, *price])

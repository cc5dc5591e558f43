"""Today's spending, held against each limit that applies."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.budgets import budget_days
from hydra_gateway.base.text import money
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.budgets.limits import UNLIMITED, Budgets
from hydra_gateway.features.budgets.scopes import GUESTS, OVERALL, Scope
from hydra_gateway.features.budgets.spending import Spending, Spent, turns

Measure = Literal["dollars", "turns", "unpriced"]
Unrecorded = Callable[[], Sequence[tuple[Turn, Spent]]]
"""Gives what running turns have used. Called only where a budget applies, as it is slow."""
_MEASURES: tuple[Measure, ...] = ("dollars", "turns", "unpriced")
_WARNING_AT = 0.8
_ROUNDING = 1e-9


@frozen
class Balance:
    """How much of one limit a scope has used today."""

    scope: Scope
    measure: Measure
    used: float
    budget: float
    # These four last for the day.
    raised_to: float | None = None
    warned: bool = False
    refused: bool = False
    decision_id: int | None = None

    @property
    def key(self) -> str:
        return _key(self.scope, self.measure)

    @property
    def limit(self) -> float:
        return max(self.budget, self.raised_to or 0)

    @property
    def is_full(self) -> bool:
        return self.used + _ROUNDING >= self.limit

    @property
    def needs_warning(self) -> bool:
        return (
            not self.warned and self.used > 0 and self.used + _ROUNDING >= self.limit * _WARNING_AT
        )

    @property
    def next_limit(self) -> float:
        """A raised limit with room for as much again, however far the last turn went over."""
        return round(max(self.used, self.limit) + (self.budget or 1), 2)

    def amount(self, value: float) -> str:
        return money(value) if self.measure == "dollars" else turns(value)

    def __str__(self) -> str:
        used = money(self.used) if self.measure == "dollars" else f"{self.used:,.0f}"
        kind = " of unknown cost" if self.measure == "unpriced" else ""
        return f"{used} of {self.amount(self.limit)}{kind}"


@frozen
class Balances:
    database: Database
    budgets: Budgets
    spending: Spending
    links: Links
    access: Access
    local_time: LocalTime

    def for_turn(self, turn: Turn, unrecorded: Unrecorded = tuple) -> list[Balance]:
        """The balances that apply to a turn, the narrowest first."""
        is_guest = turn.role is Role.GUEST
        if not is_guest and self.budgets.bind_only_guests:
            return []
        return [
            *(self.of(Scope.task(turn.task_id), unrecorded) if turn.task_id else ()),
            *self.of(Scope.person(turn.sender, self.links), unrecorded, is_guest=is_guest),
            *self.of(OVERALL, unrecorded),
        ]

    def of(
        self, scope: Scope, unrecorded: Unrecorded = tuple, *, is_guest: bool = False
    ) -> list[Balance]:
        if (budget := self.budgets.of(scope, is_guest=is_guest)) == UNLIMITED:
            return []
        more = (spent for turn, spent in unrecorded() if scope.covers(turn.sender, turn.task_id))
        spent = sum(more, self.spending.today(scope))
        return [
            Balance(
                scope, measure, getattr(spent, measure), limit, **self._day(_key(scope, measure))
            )
            for measure in _MEASURES
            if (limit := getattr(budget, measure)) is not None
        ]

    def mark(self, key: str, **changes: object) -> None:
        fresh = {"raised_to": None, "warned": False, "refused": False, "decision_id": None}
        day = {"day": str(self.local_time.today())}
        self.database.put(budget_days, key, **(fresh | self._day(key) | day | changes))

    def reset(self, scope: Scope) -> list[int]:
        """Drop today's warning, raise and refusal. Returns the decisions that were asked."""
        scopes = self._on_the_guests_budget() if scope == GUESTS else [scope]
        theirs = budget_days.c.gauge.in_(
            [_key(s, measure) for s in scopes for measure in _MEASURES]
        )
        asked = [
            row["decision_id"] for row in self.database.all(budget_days.select().where(theirs))
        ]
        self.database.run(budget_days.delete().where(theirs))
        return list(filter(None, asked))

    def name(self, scope: Scope) -> str:
        """A scope's name in Markdown, worded to follow "budget"."""
        if scope.kind == "person":
            account = scope.accounts[0]
            return f"for {code(f'{self.access.name(account)} {account}')}"
        if scope.kind == "task":
            return f"for task {scope.task_id}"
        return "for each guest" if scope.kind == "guests" else "overall"

    def _on_the_guests_budget(self) -> list[Scope]:
        """The guests who have been warned or held. Each has balances of their own."""
        marked = self.database.all(budget_days.select())
        accounts = {a for row in marked for a in _scope_of(row["gauge"]).accounts}
        people = (Scope.person(account, self.links) for account in accounts)
        return [each for each in people if not self.budgets.has_own(each)]

    def _day(self, key: str) -> dict[str, Any]:
        row = self.database.get(budget_days, key)
        if not row or row["day"] != str(self.local_time.today()):
            return {}
        return {name: value for name, value in row.items() if name not in ("gauge", "day")}


def _key(scope: Scope, measure: Measure) -> str:
    return f"{scope.keys[0]} {measure}"


def _scope_of(key: str) -> Scope:
    return Scope.stored_as(key.rpartition(" ")[0])

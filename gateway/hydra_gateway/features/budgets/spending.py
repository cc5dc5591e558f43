"""What has been spent: one row a day for each sender and task. It holds nobody's words."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import date, timedelta
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select, true

from hydra_channels.frozen import frozen
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.budgets import spending
from hydra_gateway.base.text import money
from hydra_gateway.features.budgets.scopes import Scope

_KEPT = timedelta(days=90)


@frozen
class Spent:
    dollars: float = 0
    turns: int = 0
    unpriced: int = 0
    """The turns whose cost is unknown."""
    tokens_in: int = 0
    tokens_out: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(**{name: vars(self)[name] + more for name, more in vars(other).items()})

    @property
    def cost(self) -> str:
        if not self.unpriced:
            return money(self.dollars)
        if not self.dollars and self.unpriced >= self.turns:
            return "cost unknown"
        return f"{money(self.dollars)} plus {turns(self.unpriced)} of unknown cost"

    def __str__(self) -> str:
        return f"{turns(self.turns)}, {self.cost}"


def turns(count: float) -> str:
    return f"{count:,.0f} turn{'' if count == 1 else 's'}"


_AMOUNTS = [field.name for field in fields(Spent)]
_SUMS = [func.coalesce(func.sum(spending.c[name]), 0).label(name) for name in _AMOUNTS]
_ADD = Prepared(
    spending.update()
    .where(*(column == bindparam(f"of_{column.name}") for column in spending.primary_key))
    .values({name: spending.c[name] + bindparam(f"more_{name}") for name in _AMOUNTS})
)
_PRUNE = spending.delete().where(spending.c.day < bindparam("before"))


class Spending:
    def __init__(self, database: Database, local_time: LocalTime) -> None:
        self._database, self._local_time = database, local_time

    def add(self, sender: str, task_id: int | None, spent: Spent) -> None:
        today = self._local_time.today()
        key = {"day": str(today), "sender": sender, "task_id": task_id or 0}
        where = {f"of_{name}": value for name, value in key.items()}
        more = {f"more_{name}": value for name, value in vars(spent).items()}
        if not self._database.run(_ADD, **where, **more).rowcount:
            self._database.insert(spending, key | vars(spent))
            self._database.run(_PRUNE, before=str(today - _KEPT))

    def today(self, scope: Scope) -> Spent:
        query = select(*_SUMS).where(self._is_today(), _within(scope))
        return _spent(self._database.all(query)[0])

    def by_day(self, scope: Scope, days: int) -> dict[date, Spent]:
        """Oldest first, and ending with today."""
        today = self._local_time.today()
        dates = [today - timedelta(days=ago) for ago in reversed(range(days))]
        rows = self._grouped(spending.c.day, spending.c.day >= str(dates[0]), _within(scope))
        found = {row["day"]: _spent(row) for row in rows}
        return {day: found.get(str(day), Spent()) for day in dates}

    def today_by_sender(self) -> dict[str, Spent]:
        rows = self._grouped(spending.c.sender, self._is_today())
        return {row["sender"]: _spent(row) for row in rows}

    def today_by_task(self) -> dict[int, Spent]:
        rows = self._grouped(spending.c.task_id, self._is_today(), spending.c.task_id != 0)
        return {row["task_id"]: _spent(row) for row in rows}

    def _is_today(self) -> ColumnElement[bool]:
        return spending.c.day == str(self._local_time.today())

    def _grouped(self, by: ColumnElement[Any], *where: ColumnElement[bool]) -> Sequence[Row]:
        return self._database.all(select(by, *_SUMS).where(*where).group_by(by))


def _within(scope: Scope) -> ColumnElement[bool]:
    if scope.kind == "person":
        return spending.c.sender.in_(scope.accounts)
    return spending.c.task_id == scope.task_id if scope.kind == "task" else true()


def _spent(row: Row) -> Spent:
    return Spent(**{name: row[name] for name in _AMOUNTS})

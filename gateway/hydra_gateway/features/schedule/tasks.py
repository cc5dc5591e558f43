"""Tasks as stored, with what became of their latest slots."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, channel_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Row
from hydra_gateway.base.store.tables.schedule import slots, tasks
from hydra_gateway.core.access.roles import Access
from hydra_gateway.features.schedule.times import Times
from hydra_gateway.features.schedule.zones import Zones

MOST_TASKS = {Role.MEMBER: 20, Role.OWNER: 10_000}
_SLOTS_KEPT = 10
_SOONEST = (
    tasks.select()
    .where(tasks.c.channel == bindparam("channel"), tasks.c.due_at.is_not(None))
    .order_by(tasks.c.due_at)
    .limit(1)
)


class SlotResult(StrEnum):
    OPEN = "under way"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    TIMED_OUT = "stopped at its deadline"
    OVERLAPPED = "skipped, as the run before had not ended"
    CLOSED = "skipped, as Hydra was disabled here"
    MISSED = "missed"


_own = slots.c.task_id == bindparam("task")
_kept = select(slots.c.id).where(_own).order_by(slots.c.id.desc()).limit(_SLOTS_KEPT)
_DROP_OLD_SLOTS = slots.delete().where(
    _own, slots.c.id.not_in(_kept), slots.c.outcome != SlotResult.OPEN
)
_CHANGE_OPEN_SLOT = slots.update().where(_own, slots.c.outcome == SlotResult.OPEN)


@frozen
class Task:
    address: str
    sender: str
    vouched: bool
    prompt: str
    times: Times
    due_at: float | None
    """The next run's time. None while it is paused, and once a one-off's time has come."""
    project: str | None = None
    id: int = 0
    paused: bool = False
    grants: Mapping[str, str] = field(default_factory=dict)
    """Each shell command that it may run unasked, and the owner who said so."""
    failures: int = 0
    turn_id: int | None = None
    """The turn of its latest run."""
    post_id: int | None = None
    """The post of its latest answer."""


class Schedules:
    def __init__(self, database: Database, access: Access, zones: Zones) -> None:
        self._database, self._access, self._zones = database, access, zones
        self.watchers: list[Callable[[], None]] = []
        """Told, after the commit, that a task may be due sooner than was known."""

    def add(self, task: Task) -> Task:
        values = vars(task) | vars(task.times)
        values |= {"channel": channel_of(task.address), "zone": str(task.times.zone)}
        del values["id"], values["times"]
        task = replace(task, id=self._database.insert(tasks, values))
        self.notify_watchers()
        return task

    def check_room(self, sender: str, role: Role) -> None:
        if role < Role.MEMBER:
            raise TurnError("Only a member or an owner can have tasks.")
        if self.count_of(sender) >= (most := MOST_TASKS[role]):
            raise TurnError(f"You have {most:,} tasks, which is the most. /unschedule one first.")

    def get(self, task_id: int) -> Task | None:
        row = self._database.get(tasks, task_id)
        return self._task(row) if row else None

    def change(self, task: Task, **changes: Any) -> Task:
        self._database.update(tasks, task.id, **changes)
        return replace(task, **changes)

    def pause(self, task: Task) -> Task:
        return self.change(task, paused=True, due_at=None)

    def resume(self, task: Task, now: float) -> Task:
        """Unpause a task. Slots that passed during the pause are not made up for."""
        task = self.change(task, paused=False, failures=0, due_at=task.times.next_after(now))
        self.notify_watchers()
        return task

    def rewind(self, now: float) -> None:
        """Bring back the slots that a clock which ran ahead has passed over. None runs twice."""
        for task in map(self._task, self._database.all(tasks.select().where(~tasks.c.paused))):
            ran = {at for at, outcome in self.slots_of(task) if outcome is not SlotResult.MISSED}
            due_at = next((at for at in task.times.after(now) if at not in ran), None)
            if due_at and (not task.due_at or due_at < task.due_at):
                self.change(task, due_at=due_at)

    def remove(self, task: Task) -> None:
        self._remove(tasks.c.id == task.id)

    def remove_all_of(self, sender: str) -> None:
        self._remove(tasks.c.sender == sender)

    def notify_watchers(self) -> None:
        for watcher in self.watchers:
            self._database.after_commit(watcher)

    def soonest(self) -> Task | None:
        """The task that is due first. Those of a channel that is off wait until it is on again."""
        rows = filter(
            None, (self._database.first(_SOONEST, channel=name) for name in self._access.channels)
        )
        row = min(rows, key=lambda row: row["due_at"], default=None)
        return self._task(row) if row else None

    def is_empty(self) -> bool:
        return not self._database.value(select(tasks.c.id).limit(1))

    def count_of(self, sender: str) -> int:
        return self._count(tasks.c.sender == sender)

    def count_in(self, addresses: Collection[str], authors: Collection[str] | None) -> int:
        return self._count(*_within(addresses, authors))

    def listed(
        self, addresses: Collection[str], authors: Collection[str] | None, skip: int, most: int
    ) -> list[Task]:
        """A page of tasks: first those with no next run, which need attention, then the soonest."""
        order = (tasks.c.due_at.nulls_first(), tasks.c.id)
        query = tasks.select().where(*_within(addresses, authors)).order_by(*order)
        return [self._task(row) for row in self._database.all(query.offset(skip).limit(most))]

    def record_slot(self, task: Task, due_at: float, outcome: SlotResult) -> None:
        self._database.insert(slots, {"task_id": task.id, "due_at": due_at, "outcome": outcome})
        self._database.run(_DROP_OLD_SLOTS, task=task.id)

    def close_slot(self, task: Task, outcome: SlotResult) -> bool:
        """Record how the task's open slot ended. False if none was open."""
        return bool(self._database.run(_CHANGE_OPEN_SLOT, task=task.id, outcome=outcome).rowcount)

    def slots_of(self, task: Task) -> list[tuple[float, SlotResult]]:
        """The due time and result of the task's latest slots, newest first."""
        query = slots.select().filter_by(task_id=task.id).order_by(slots.c.id.desc())
        return [(row["due_at"], SlotResult(row["outcome"])) for row in self._database.all(query)]

    def _count(self, *conditions: ColumnElement[bool]) -> int:
        return int(self._database.value(select(func.count()).where(*conditions)))

    def _remove(self, which: ColumnElement[bool]) -> None:
        with self._database.transaction():
            theirs = slots.c.task_id.in_(select(tasks.c.id).where(which))
            self._database.run(slots.delete().where(theirs))
            self._database.run(tasks.delete().where(which))

    def _task(self, row: Row) -> Task:
        values = dict(row)
        del values["channel"]
        zone = self._zones.named(values.pop("zone"))
        times = Times(zone, *map(values.pop, ("first_at", "cron", "interval", "until")))
        return Task(times=times, **values)


def _within(
    addresses: Collection[str], authors: Collection[str] | None
) -> list[ColumnElement[bool]]:
    return [tasks.c.address.in_(addresses), *([tasks.c.sender.in_(authors)] if authors else [])]

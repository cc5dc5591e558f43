"""Runs and their steps, as stored."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.workflows import runs, steps
from hydra_gateway.base.timing import Timing
from hydra_gateway.workflows.first_word import opening
from hydra_gateway.workflows.limits import Limits

RUN = "run"
"""The detail that holds a run's id, in its decisions."""

_COUNT = Prepared(select(func.count()).where(runs.c.state == bindparam("state")))


class RunState(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    """At a gate, with no turn, no task and no process."""
    STOPPED = "stopped"
    FAILED = "failed"
    DONE = "done"
    CANCELLED = "cancelled"


UNDER_WAY = (RunState.RUNNING, RunState.WAITING)
RESUMABLE = (*UNDER_WAY, RunState.STOPPED, RunState.FAILED)


@frozen
class RunRecord:
    workflow: str
    conversation: str
    address: str
    sender: str
    request: str
    quoted: str
    limits: Limits
    created_at: float
    options: Mapping[str, Any] = field(default_factory=dict)
    """What its command made of the words before the request, for its workflow alone."""
    granted: Sequence[str] = ()
    task_id: int | None = None
    project: str | None = None
    id: int = 0
    state: RunState = RunState.RUNNING
    session_id: int | None = None
    base: str | None = None
    """The commit after which its own changes begin."""
    first_turn: int | None = None
    """Which has its attachments."""
    turn_id: int | None = None
    decision_id: int | None = None
    skip_told: bool = False
    outcome: str = ""
    """In Markdown: its result, or what it waits for, or why it stopped."""
    ended_at: float | None = None

    @property
    def name(self) -> str:
        """With the word, such as a lane, that its command took from the request."""
        kind = f"{self.workflow.replace('_', ' ')} {self.options.get('word') or ''}".strip()
        return f"Run {self.id} ({kind})"

    @property
    def words(self) -> str:
        """The request without that word."""
        word = self.options.get("word")
        return (word and opening(self.request, [word]).rest) or self.request

    @property
    def how_to_retry(self) -> str:
        return f"Once the cause is mended, `/run {self.id} resume` tries again."

    @property
    def title(self) -> str:
        words = escape(shorten(self.request or self.quoted, 60))
        return f"{self.name}: {words}" if words else self.name


@frozen
class Step:
    key: str
    kind: str
    finished: bool
    at: float
    details: Mapping[str, Any]
    result: Any


@frozen
class RunRecords:
    database: Database
    timing: Timing

    def add(self, run: RunRecord) -> RunRecord:
        values = {name: value for name, value in vars(run).items() if name != "id"}
        return replace(run, id=self.database.insert(runs, values))

    def get(self, run_id: int) -> RunRecord | None:
        row = self.database.get(runs, run_id)
        return _run(row) if row else None

    def change(self, run: RunRecord, **changes: Any) -> RunRecord:
        self.database.update(runs, run.id, **changes)
        return replace(run, **changes)

    def find(
        self, states: Sequence[RunState] = (), *, most: int = 20, **equal: object
    ) -> list[RunRecord]:
        """Matching runs, newest first. Keywords name columns, like `conversation` or `workflow`."""
        query = runs.select().filter_by(**equal).order_by(runs.c.id.desc()).limit(most)
        found = self.database.all(query.where(runs.c.state.in_(states)) if states else query)
        return [_run(row) for row in found]

    def count(self, state: RunState) -> int:
        return int(self.database.value(_COUNT, state=state))

    def step(self, run_id: int, key: str) -> Step | None:
        row = self.database.first(steps.select().where(_is_step(run_id, key)))
        return _step(row) if row else None

    def steps(self, run_id: int) -> list[Step]:
        query = steps.select().where(steps.c.run_id == run_id).order_by(steps.c.at)
        return [_step(row) for row in self.database.all(query)]

    def put_step(
        self,
        run_id: int,
        key: str,
        kind: str,
        result: object = None,
        *,
        finished: bool = True,
        **details: object,
    ) -> None:
        row = {"run_id": run_id, "key": key, "kind": kind, "finished": finished, "result": result}
        with self.database.transaction():
            self.database.run(steps.delete().where(_is_step(run_id, key)))
            self.database.insert(steps, row | {"at": self.timing.now(), "details": details})


def _is_step(run_id: int, key: str) -> ColumnElement[bool]:
    return (steps.c.run_id == run_id) & (steps.c.key == key)


def _run(row: Row) -> RunRecord:
    return RunRecord(**{**row, "state": RunState(row["state"]), "limits": Limits(*row["limits"])})


def _step(row: Row) -> Step:
    return Step(**{name: value for name, value in row.items() if name != "run_id"})

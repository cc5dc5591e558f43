"""Turning a slot into a message from the task's author, in the transaction that records it."""

import logging
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import HOUR, MINUTE
from hydra_gateway.core.decisions import Decision
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import OPEN, State, Turn
from hydra_gateway.features.coding.permissions import GRANTED
from hydra_gateway.features.coding.session_picker import IN_PROJECT
from hydra_gateway.features.schedule.runs import TaskRuns, title
from hydra_gateway.features.schedule.tasks import Schedules, SlotResult, Task
from hydra_gateway.features.schedule.times import stamp

log = logging.getLogger(__name__)

LATE = MINUTE
STALE = 6 * HOUR
Send = Callable[[Task, Role, float, dict[str, Any]], Reply | str | None]
"""Handles the prompt as a message with this role, time of sending and details for its turn."""


class TaskLauncher:
    def __init__(
        self, schedules: Schedules, runs: TaskRuns, turns: Turns, ledger: Ledger, send: Send
    ) -> None:
        self._schedules, self._runs, self._turns = schedules, runs, turns
        self._ledger, self._send = ledger, send
        self._sending = False
        ledger.decisions.on_answer(None, self._forbid_answers)

    def fire(self, task: Task) -> None:
        """Deal with all of a due task's slots up to now, by one run at most."""
        try:
            with self._ledger.database.transaction():
                self._fire(task)
        except TurnError as refusal:
            self._fail(task, str(refusal))
        except Exception:
            log.exception("Task %d could not be started", task.id)
            self._fail(task, "Something went wrong inside Hydra; the log has the details.")

    def run_now(self, task: Task) -> None:
        """Beside its schedule, which stays as it is. Use in a transaction."""
        if self.open_run(task) or self._is_winding_down(task):
            raise TurnError(f"The last run of task {task.id} has not ended yet.")
        if (role := self._role(task)) < Role.MEMBER:
            raise TurnError(f"The author of task {task.id} may no longer run tasks.")
        self._start(task, role, self._ledger.timing.now())

    def open_run(self, task: Task) -> Turn | None:
        turn = self._ledger.records.get(task.turn_id) if task.turn_id else None
        return turn if turn and turn.state in OPEN else None

    def granted(self, task: Task) -> list[str]:
        """A grant holds only while its giver is an owner."""
        role = self._ledger.access.role
        return [line for line, giver in task.grants.items() if role(giver) is Role.OWNER]

    def _fire(self, task: Task) -> None:
        assert task.due_at
        now, earliest, role = self._ledger.timing.now(), task.due_at, self._role(task)
        if role is Role.STRANGER:  # Only /revoke removes: this may be a slip in the settings.
            self._schedules.pause(task)
            return
        slot = _latest_fresh_slot(task, now)
        task = self._schedules.change(task, due_at=task.times.next_after(now))
        # Had the settings not opened the place, an owner's word would be stored for it.
        if not self._ledger.access.is_enabled(task.address, by_settings=True):
            self._schedules.record_slot(task, slot or earliest, SlotResult.CLOSED)
        elif role < Role.MEMBER:
            self._schedules.pause(task)
            self._tell(task, "is paused, because guests cannot run tasks.")
        elif (run := self.open_run(task)) or self._is_winding_down(task):
            self._skip(task, slot or earliest, run)
        elif not slot:
            self._schedules.record_slot(task, earliest, SlotResult.MISSED)
            self._tell(
                task,
                f"was due {stamp(earliest, task.times.zone)}. It is too late to run it unasked.",
                Button("Run now", f"/task {task.id} run"),
            )
        else:
            if slot > earliest:
                self._schedules.record_slot(task, earliest, SlotResult.MISSED)
            if now - earliest >= LATE:
                label = f"{title(task)} {_lateness(task, earliest, slot, now)}"
                self._ledger.outbox.post(task.address, label, notify=False)
            self._start(task, role, slot)

    def _start(self, task: Task, role: Role, slot: float) -> None:
        records = self._ledger.records
        self._schedules.record_slot(task, slot, SlotResult.OPEN)
        details = {IN_PROJECT: task.project, GRANTED: self.granted(task)}
        newest, self._sending = records.newest_id(), True
        try:
            answer = self._send(task, role, slot, details)
        finally:
            self._sending = False
        if answer:
            self._ledger.outbox.post(task.address, answer)
        if (turn_id := records.newest_id()) > newest:
            self._schedules.change(task, turn_id=turn_id)
        else:  # A command that answers at once.
            self._runs.end(task, SlotResult.DONE)

    def _skip(self, task: Task, slot: float, run: Turn | None) -> None:
        last = [outcome for _, outcome in self._schedules.slots_of(task)[:1]]
        self._schedules.record_slot(task, slot, SlotResult.OVERLAPPED)
        waits = run and run.state in (State.WAITING, State.INTERRUPTED)
        if waits and last != [SlotResult.OVERLAPPED]:
            self._tell(task, "is skipped until its last run has an answer. See /inbox.")

    def _fail(self, task: Task, reason: str) -> None:
        """The slot is used up all the same, or it would be tried for ever."""
        assert task.due_at
        with self._ledger.database.transaction():
            self._schedules.record_slot(task, task.due_at, SlotResult.OPEN)
            due_at = task.times.next_after(self._ledger.timing.now())
            task = self._schedules.change(task, due_at=due_at)
            self._tell(task, f"could not start. {reason}")
            self._runs.end(task, SlotResult.FAILED)

    def _role(self, task: Task) -> Role:
        return self._ledger.access.role(task.sender, vouched=task.vouched)

    def _is_winding_down(self, task: Task) -> bool:
        return self._turns.executor.is_alive(task.turn_id or 0)

    def _tell(self, task: Task, news: str, *buttons: Button) -> None:
        self._ledger.outbox.post(task.address, Reply(f"{title(task)} {news}", buttons))

    def _forbid_answers(self, decision: Decision) -> None:
        """Whatever a command does, this takes its transaction back."""
        if self._sending:
            raise TurnError("A task cannot answer a question that waits for a person.")


def _latest_fresh_slot(task: Task, now: float) -> float | None:
    assert task.due_at
    passed = takewhile(lambda slot: slot <= now, task.times.after(max(task.due_at, now - STALE)))
    if latest := deque(passed, maxlen=1):
        return latest[0]
    return task.due_at if task.due_at >= now - STALE else None


def _lateness(task: Task, earliest: float, slot: float, now: float) -> str:
    zone = task.times.zone
    if slot > earliest:
        return f"is running late, once for all that it missed since {stamp(earliest, zone)}."
    return f"was due {stamp(slot, zone)}, and is running {duration(now - slot)} late."

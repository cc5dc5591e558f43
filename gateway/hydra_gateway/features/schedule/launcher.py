"""Turning a slot into a message from the task's author, in the transaction that records it."""

import logging
from collections import deque
from collections.abc import Callable
from itertools import takewhile

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError, is_disk_full
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import HOUR, MINUTE, Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import OPEN, State, Turn, TurnRecords
from hydra_gateway.features.schedule.reminders import LABEL, reminder_in
from hydra_gateway.features.schedule.runs import TaskRuns, title
from hydra_gateway.features.schedule.tasks import Schedules, SlotResult, Task
from hydra_gateway.features.schedule.times import stamp

log = logging.getLogger(__name__)

LATE = MINUTE
STALE = 6 * HOUR
Send = Callable[[Task, Role, float, TurnDetails], Reply | str | None]
"""Handles the prompt as a message with this role, time of sending and details for its turn."""


@frozen
class TaskLauncher:
    schedules: Schedules
    runs: TaskRuns
    turns: Turns
    database: Database
    records: TurnRecords
    access: Access
    outbox: Outbox
    timing: Timing
    send: Send

    def fire(self, task: Task) -> None:
        """Deal with all of a due task's slots up to now, by one run at most.

        On a full disk it raises, and the task stays due.
        """
        try:
            with self.database.transaction():
                self._fire(task)
        except TurnError as refusal:
            self._fail(task, str(refusal))
        except Exception as error:
            if is_disk_full(error):
                raise
            log.exception("Task %d could not be started", task.id)
            self._fail(task, "Something went wrong inside Hydra; the log has the details.")

    def run_now(self, task: Task) -> None:
        """Run a task now, leaving its schedule as it is. Use in a transaction."""
        if self.open_run(task) or self._is_winding_down(task):
            raise TurnError(f"The last run of task {task.id} has not ended yet.")
        if (role := self._role(task)) < Role.MEMBER:
            raise TurnError(f"The author of task {task.id} may no longer run tasks.")
        self._start(task, role, self.timing.now())

    def open_run(self, task: Task) -> Turn | None:
        turn = self.records.get(task.turn_id) if task.turn_id else None
        return turn if turn and turn.state in OPEN else None

    def granted(self, task: Task) -> list[str]:
        """The task's granted commands, which hold only while their giver is an owner."""
        role = self.access.role
        return [line for line, giver in task.grants.items() if role(giver) is Role.OWNER]

    def _fire(self, task: Task) -> None:
        assert task.due_at
        now, earliest, role = self.timing.now(), task.due_at, self._role(task)
        if role is Role.STRANGER:  # Only /revoke removes: this may be a slip in the settings.
            self.schedules.pause(task)
            return
        slot = _latest_fresh_slot(task, now)
        task = self.schedules.change(task, due_at=task.times.next_after(now))
        # Had the settings not opened the place, an owner's word would be stored for it.
        if not self.access.is_enabled(task.address, by_settings=True):
            self.schedules.record_slot(task, slot or earliest, SlotResult.CLOSED)
        elif role < Role.MEMBER:
            self.schedules.pause(task)
            self._tell(task, "is paused, because guests cannot run tasks.")
        elif (run := self.open_run(task)) or self._is_winding_down(task):
            self._skip(task, slot or earliest, run)
        elif not slot:
            self.schedules.record_slot(task, earliest, SlotResult.MISSED)
            self._tell(
                task,
                f"was due {stamp(earliest, task.times.zone)}. It is too late to run it unasked.",
                Button("Run now", f"/task {task.id} run"),
            )
        else:
            if slot > earliest:
                self.schedules.record_slot(task, earliest, SlotResult.MISSED)
            if now - earliest >= LATE:
                label = f"{title(task)} {_lateness(task, earliest, slot, now)}"
                self.outbox.post(task.address, label, notify=False)
            self._start(task, role, slot)

    def _start(self, task: Task, role: Role, slot: float) -> None:
        records = self.records
        self.schedules.record_slot(task, slot, SlotResult.OPEN)
        details = TurnDetails(project=task.project, granted=tuple(self.granted(task)))
        newest = records.newest_id()
        reminder = reminder_in(task.prompt)
        answer = LABEL + escape(reminder) if reminder else self.send(task, role, slot, details)
        post_id = self.outbox.post(task.address, answer) if answer else None
        if (turn_id := records.newest_id()) > newest:
            self.schedules.change(task, turn_id=turn_id)
        else:  # A reminder, or a command that answers at once.
            self.runs.end(task, SlotResult.DONE, post_id)

    def _skip(self, task: Task, slot: float, run: Turn | None) -> None:
        last = [outcome for _, outcome in self.schedules.slots_of(task)[:1]]
        self.schedules.record_slot(task, slot, SlotResult.OVERLAPPED)
        waits = run and run.state in (State.WAITING, State.INTERRUPTED)
        if waits and last != [SlotResult.OVERLAPPED]:
            self._tell(task, "is skipped until its last run has an answer. See /inbox.")

    def _fail(self, task: Task, reason: str) -> None:
        """Record a failure to start. The slot is used up, or it would be tried for ever."""
        assert task.due_at
        with self.database.transaction():
            self.schedules.record_slot(task, task.due_at, SlotResult.OPEN)
            due_at = task.times.next_after(self.timing.now())
            task = self.schedules.change(task, due_at=due_at)
            self._tell(task, f"could not start. {reason}")
            self.runs.end(task, SlotResult.FAILED)

    def _role(self, task: Task) -> Role:
        return self.access.role(task.sender, vouched=task.vouched)

    def _is_winding_down(self, task: Task) -> bool:
        return self.turns.executor.is_alive(task.turn_id or 0)

    def _tell(self, task: Task, news: str, *buttons: Button) -> None:
        self.outbox.post(task.address, Reply(f"{title(task)} {news}", buttons))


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

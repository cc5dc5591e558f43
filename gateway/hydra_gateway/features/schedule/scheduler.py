"""The loop that fires what is due, and stops what has run for too long."""

import asyncio
import logging
from importlib import import_module

from sqlalchemy import select

from hydra_channels.escapes import shorten
from hydra_gateway.base.errors import is_disk_full
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.tables.core import turns
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import HOUR, Timing, wait_for_event
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State
from hydra_gateway.features.schedule.launcher import TaskLauncher
from hydra_gateway.features.schedule.runs import TaskRuns, title
from hydra_gateway.features.schedule.tasks import Schedules, SlotResult
from hydra_gateway.features.schedule.times import stamp

log = logging.getLogger(__name__)

MOST_RUNNING = 24
"""Above what one member may have, and well below what one conversation takes."""
_BETWEEN_RUNS = 0.025  # No platform takes answers faster, and it leaves time for everyone else.
_CLOCK_REACHED = "the scheduler's clock reached"
_A_CORRECTION = 3 * HOUR  # As in cron. After a smaller step back, tasks wait for the clock.
_RUNNING = select(turns.c.id).where(turns.c.state == State.RUNNING, turns.c.task_id.is_not(None))


class Scheduler:
    def __init__(
        self,
        schedules: Schedules,
        launcher: TaskLauncher,
        runs: TaskRuns,
        turns: Turns,
        database: Database,
        facts: Facts,
        decisions: Decisions,
        access: Access,
        outbox: Outbox,
        timing: Timing,
    ) -> None:
        self._schedules, self._launcher, self._runs = schedules, launcher, runs
        self._turns, self._database, self._decisions = turns, database, decisions
        self._access, self._outbox, self._timing = access, outbox, timing
        self._facts = facts
        self._changed = asyncio.Event()
        self._wake_at: float | None = None
        schedules.watchers.append(self._changed.set)

    async def run(self) -> None:
        while self._schedules.is_empty():
            await self._changed.wait()
            self._changed.clear()
        # APScheduler is slow to import.
        await asyncio.to_thread(import_module, "hydra_gateway.features.schedule.alarm")
        from hydra_gateway.features.schedule.alarm import alarm

        with alarm(self._changed, self._seconds_to_wait) as reset:
            while True:
                self._changed.clear()
                self._stop_overdue()
                await self._fire_due()
                reset()
                # APScheduler waits by the wall clock: set back, it would sit out the difference.
                await wait_for_event(self._changed, 2 * self._timing.task_wake)

    def report(self) -> str | None:
        if not (task := self._schedules.soonest()) or not task.due_at:
            return None
        when = f"{stamp(task.due_at, task.times.zone)} {task.times.zone}"
        # /status is an owner's, and what others ask in their own conversations is not.
        is_shown = task.sender in self._access.owner_conversations()
        return f"Next task: {task.id}, {when}" + (f", {shorten(task.prompt, 40)}" * is_shown)

    async def _fire_due(self) -> None:
        self._wake_at = None
        self._follow_the_clock()
        while (task := self._schedules.soonest()) and task.due_at:
            if task.due_at > self._timing.now():
                self._wake_at = task.due_at
                return
            if len(self._running()) >= MOST_RUNNING:
                return  # The next run to end wakes this loop.
            self._follow_the_clock()
            try:
                self._launcher.fire(task)
            except Exception as error:
                if not is_disk_full(error):
                    raise
                log.warning("The disk is full, so task %d waits", task.id)
                await asyncio.sleep(self._timing.longest_retry)
            await asyncio.sleep(_BETWEEN_RUNS)

    def _follow_the_clock(self) -> None:
        """Notice a clock that is put right after running ahead, even across a restart."""
        now, reached = self._timing.now(), self._facts.get(_CLOCK_REACHED) or 0
        if not reached - _A_CORRECTION < now < reached + HOUR:
            with self._database.transaction():
                if now < reached:
                    self._schedules.rewind(now)
                self._facts.set(_CLOCK_REACHED, now)

    def _seconds_to_wait(self) -> float:
        longest = self._timing.task_wake
        return min(longest, self._wake_at - self._timing.now()) if self._wake_at else longest

    def _running(self) -> list[Progress]:
        ids = (row["id"] for row in self._database.all(_RUNNING))
        return list(filter(None, map(self._turns.executor.progress_of, ids)))

    def _stop_overdue(self) -> None:
        deadline = self._timing.task_run
        for run in (each.turn for each in self._running() if each.seconds >= deadline):
            if any(decision.open for decision in self._decisions.of_turn(run.id)):
                continue
            with self._database.transaction():
                task = self._schedules.get(run.task_id or 0)
                name = title(task) if task else f"Task {run.task_id}"
                news = f"{name} was still running after {duration(deadline)}, so I stopped it."
                self._outbox.post(run.address, news)
                if task:
                    self._runs.end(task, SlotResult.TIMED_OUT)
                self._turns.stop(run)

"""What follows from a run's end: a count of failures, a pause, or the end of a one-off."""

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import outbox as posts
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import PostState, Reply
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.records import OPEN, State, Turn
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.schedule.tasks import Schedules, SlotResult, Task

MOST_FAILURES = 5
_OUTCOMES = {State.DONE: SlotResult.DONE, State.FAILED: SlotResult.FAILED}


class TaskRuns:
    def __init__(
        self,
        schedules: Schedules,
        sessions: Sessions,
        endings: TurnEndings,
        database: Database,
        access: Access,
        outbox: Outbox,
        timing: Timing,
    ) -> None:
        self._schedules, self._sessions, self._database = schedules, sessions, database
        self._access, self._outbox, self._timing = access, outbox, timing
        endings.listeners.append(self._observe)

    def end(self, task: Task, outcome: SlotResult, post_id: int | None = None) -> None:
        """Record how a run ended; only the first report counts. Use in a transaction."""
        if not self._schedules.close_slot(task, outcome):
            return
        failed = outcome in (SlotResult.FAILED, SlotResult.TIMED_OUT)
        if not task.times.repeats or (task.times.until and not task.due_at and not task.paused):
            if not failed and not task.due_at and task.times.first_at <= self._timing.now():
                self._schedules.remove(task)
        elif outcome is not SlotResult.STOPPED:
            # Answers that nobody can receive must not be paid for without end.
            is_unheard = self._was_refused(task.post_id)
            failures = task.failures + 1 if failed or is_unheard else 0
            task = self._schedules.change(task, failures=failures, post_id=post_id)
            if failures >= MOST_FAILURES and not task.paused:
                self._give_up(task, is_unheard=is_unheard)

    def _observe(self, before: Turn, after: Turn) -> None:
        if not after.task_id:
            return
        self._schedules.notify_watchers()  # Another task may be waiting for room to run.
        if not (task := self._schedules.get(after.task_id)):
            return
        if not task.project and (session := self._sessions.get(after.session_id)):
            task = self._schedules.change(task, project=session.project)
        if after.state not in OPEN:
            self.end(task, _OUTCOMES.get(after.state, SlotResult.STOPPED), before.post_id)

    def _was_refused(self, post_id: int | None) -> bool:
        post = self._database.get(posts, post_id) if post_id else None
        return bool(post and post["state"] == PostState.REFUSED)

    def _give_up(self, task: Task, *, is_unheard: bool) -> None:
        access, post = self._access, self._outbox.post
        self._schedules.pause(task)
        news = f"failed {MOST_FAILURES} times in a row, so I have paused it."
        resume = Button("Resume", f"/task {task.id} resume")
        post(task.address, Reply(f"{title(task)} {news}", (resume,)))
        # Where answers are refused, that notice is too.
        if is_unheard or access.role(task.sender) < Role.OWNER:
            who = code(access.name(task.sender) or task.sender)
            for owner in set(access.owner_conversations()) - {task.address}:
                post(owner, f"Task {task.id} of {who} {news}")


def title(task: Task) -> str:
    return f"Task {task.id} ({escape(shorten(task.prompt, 60))})"

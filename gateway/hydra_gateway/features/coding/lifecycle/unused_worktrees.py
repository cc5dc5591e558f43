"""Removing the worktree and branch of a session that has only answered questions.

The session stays, with its agent's memory, and its next turn makes the worktree again.
"""

import asyncio
import time
from contextlib import suppress

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import Timing, wait_for_event
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace import cleanup
from hydra_gateway.tools.workspace.state_files import write_state
from hydra_gateway.tools.workspace.worktree import Worktree

_KEPT = "kept"


def keep_worktree(place: Workplace) -> None:
    """For one that its user is about to open at the desk."""
    if place.worktree:
        write_state(place.worktree.state / _KEPT, True)


class UnusedWorktrees:
    def __init__(
        self,
        sessions: Sessions,
        workplaces: Workplaces,
        checkpoints: Checkpoints,
        sandboxes: Sandboxes,
        endings: TurnEndings,
        timing: Timing,
    ) -> None:
        self._sessions, self._workplaces, self._checkpoints = sessions, workplaces, checkpoints
        self._sandboxes, self._timing = sandboxes, timing
        self._due: dict[int, float] = {}
        self._changed = asyncio.Event()
        endings.listeners.append(self._turn_ended)

    async def run(self) -> None:
        for each in self._sessions.all():  # Those that a restart came between.
            self._look_later(each)
        while True:
            self._changed.clear()
            for number in [each for each, due in self._due.items() if due <= time.monotonic()]:
                del self._due[number]
                if session := self._sessions.get(number):
                    with suppress(TurnError, OSError):
                        await self._remove_if_unused(self._workplaces.of(session))
            soonest = min(self._due.values(), default=None)
            await wait_for_event(self._changed, soonest and soonest - time.monotonic())

    def _turn_ended(self, before: Turn, after: Turn) -> None:
        number = after.session_id if after.route is Route.CODE else after.details.session
        if session := self._sessions.get(number):
            self._look_later(session)

    def _look_later(self, session: SessionRecord) -> None:
        """Not at once: a question is often followed by a task, and a setup can take minutes."""
        place = self._workplaces.of(session)
        if self._has_only_answered(place):
            pause = self._timing.agent_idle if place.project.setup else self._timing.unused_worktree
            self._due[session.id] = time.monotonic() + pause
            self._changed.set()

    def _has_only_answered(self, place: Workplace) -> bool:
        session = place.session
        is_plain = session.branch and session.prepared and session.briefed_to and session.trusted
        has_edited = any(each.after for each in self._checkpoints.of(place))
        if not is_plain or has_edited or session.pull or session.background:
            return False
        return not (place.in_git().state / _KEPT).exists()

    async def _remove_if_unused(self, place: Workplace) -> None:
        session, worktree = place.session, place.in_git()
        is_busy = self._workplaces.is_in_use(session) or self._workplaces.is_held(session)
        if is_busy or self._sandboxes.jobs(session.id) or not self._has_only_answered(place):
            return
        async with self._workplaces.holding(place):
            if await asyncio.to_thread(_is_untouched, worktree, session.base):
                await self._sandboxes.end(session.id)
                # First, since making a worktree that is still there does no harm.
                self._sessions.change(place.session, prepared=False)
                self._checkpoints.forget(place)
                await asyncio.to_thread(cleanup.remove, worktree)


def _is_untouched(worktree: Worktree, base: str | None) -> bool:
    is_at_base = worktree.exists and worktree.position()[0] == base
    return is_at_base and not cleanup.reason_to_keep(worktree, base)

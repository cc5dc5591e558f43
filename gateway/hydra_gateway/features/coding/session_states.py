"""Where each session stands, and the button that it needs next."""

import asyncio
from enum import StrEnum

from hydra_channels.escapes import shorten
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.features.coding.pull_requests.watches import Ci, PullWatches
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace.git import GitError


class Stage(StrEnum):
    """In the order in which they are listed."""

    NEEDS_YOU = "needs you"
    CI_RED = "CI red"
    READY = "ready to ship"
    WORKING = "working"
    IN_REVIEW = "in review"


@frozen
class SessionState:
    stage: Stage
    name: str
    button: Button | None = None


@frozen
class SessionStates:
    sessions: Sessions
    workplaces: Workplaces
    checkpoints: Checkpoints
    records: TurnRecords
    decisions: Decisions
    watches: PullWatches

    def of_turn(self, turn: Turn) -> SessionState:
        """For one that is open, whether or not it has a session yet."""
        session = self.sessions.get(turn.session_id)
        name = session.name if session else shorten(turn.text, 40)
        if any(each.open for each in self.decisions.of_turn(turn.id)):
            return SessionState(Stage.NEEDS_YOU, name)
        return SessionState(Stage.WORKING, name, Button("Stop", f"/stop {turn.id}"))

    async def at_rest(self, place: Workplace) -> SessionState | None:
        """For a session with no open turn. None if nothing is left to do there."""
        session, worktree = place.session, place.worktree
        if not worktree or not worktree.exists or not (session.pull or self.checkpoints.of(place)):
            return None
        try:
            is_unshipped = await asyncio.to_thread(_is_unshipped, place)
        except (GitError, OSError):
            return SessionState(Stage.NEEDS_YOU, session.name, place.button("Diff", "diff"))
        if session.failure and is_unshipped:
            return SessionState(
                Stage.NEEDS_YOU, session.name, place.button("Fix the check", "repair")
            )
        if is_unshipped:
            return SessionState(Stage.READY, session.name, place.button("Diff", "diff"))
        return self._on_its_forge(place) if session.pull else None

    def _on_its_forge(self, place: Workplace) -> SessionState | None:
        name, watch = (
            f"{place.session.name} (#{place.session.pull})",
            self.watches.of(place.session),
        )
        if not watch:  # It was only looked at.
            return SessionState(Stage.IN_REVIEW, name)
        if watch.seen.ended:
            return None
        replies = [watch.button("Replies", "reply")] * bool(watch.seen.replies)
        button = next(iter((*replies, *watch.buttons())), watch.button("Status", "status"))
        return SessionState(
            Stage.CI_RED if watch.seen.ci == Ci.RED else Stage.IN_REVIEW, name, button
        )


def _is_unshipped(place: Workplace) -> bool:
    """Whether it holds anything which is neither merged nor pushed."""
    worktree = place.in_git()
    now, git = worktree.snapshot(), worktree.checkout()
    shipped = filter(None, (place.base_of(now), place.session.pushed))
    return now.tree not in {git("rev-parse", f"{each}^{{tree}}") for each in shipped}

"""The state before each turn, kept under private refs, and going back and forth between them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import RowMapping

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import checkpoints
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import RESUME_OPTION
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Interrupted
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.workspace.worktree import Snapshot, Worktree

DIFF, DISCARD = Option("diff", "Diff"), Option("discard", "Discard")
CHECKPOINT = "checkpoint"
"""The key, in an interruption's details, of the checkpoint that [Discard] restores."""


@dataclass(frozen=True)
class Checkpoint:
    id: int
    turn_id: int
    before: Snapshot
    after: str | None
    """The git tree after its turn, or None if the turn did not finish."""
    undone_from: Snapshot | None
    undone_to: Snapshot | None


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, place: Workplace) -> list[Checkpoint]:
        """The session's checkpoints, oldest first."""
        query = checkpoints.select().filter_by(session_id=place.session.id)
        return [_checkpoint(row) for row in self._database.all(query.order_by(checkpoints.c.id))]

    def of_turn(self, session_id: int | None, turn_id: int) -> Checkpoint | None:
        """The turn's checkpoint, which exists once it was allowed to change a worktree."""
        query = checkpoints.select().filter_by(session_id=session_id, turn_id=turn_id)
        row = self._database.first(query.where(checkpoints.c.undone_from.is_(None)))
        return _checkpoint(row) if row else None

    def offer_discard(self, turn: Turn, interrupted: Interrupted) -> Interrupted:
        """Adds [Diff] and [Discard] to the card of a coding turn that has changed something."""
        if turn.route is not Route.CODE or not (found := self.of_turn(turn.session_id, turn.id)):
            return interrupted
        details = interrupted.details | {CHECKPOINT: found.id}
        return Interrupted(str(interrupted), (RESUME_OPTION, DIFF, DISCARD), **details)

    @asynccontextmanager
    async def recording(
        self, place: Workplace, turn_id: int
    ) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Yields a function to await before any change. Its first call stores the checkpoint.

        Git works meanwhile, beside the agent, so that a turn seldom waits for it.
        """
        work: list[asyncio.Task[Any]] = []
        if place.worktree and not self.of_turn(place.session.id, turn_id):
            work.append(asyncio.create_task(asyncio.to_thread(place.worktree.snapshot)))

        async def before_change() -> None:
            if len(work) == 1:
                before = await asyncio.shield(work[0])
            if len(work) == 1:  # Again, since tool calls may overlap.
                row = {"session_id": place.session.id, "turn_id": turn_id, "before": before}
                self._database.insert(checkpoints, row)
                work.append(asyncio.create_task(self.keep(place, before, f"before-{turn_id}")))

        try:
            yield before_change
        finally:
            if len(work) == 1:
                work[0].cancel()
            await asyncio.gather(*work, return_exceptions=True)

    def finish(self, checkpoint: Checkpoint, tree: str) -> None:
        self._database.update(checkpoints, checkpoint.id, after=tree)

    def forget(self, place: Workplace) -> None:
        """Drop a session's checkpoints, but not their refs.

        Needed once others' commits have come in, since going back would undo those too.
        """
        self._database.run(checkpoints.delete().filter_by(session_id=place.session.id))

    async def keep(self, place: Workplace, snapshot: Snapshot, name: str) -> None:
        await asyncio.to_thread(place.in_git().keep, snapshot, name)

    def undoable(self, place: Workplace, now: Snapshot) -> list[Checkpoint]:
        """The checkpoints of turns that changed a file and are not undone, newest first."""
        found, after = [], now
        for each in self._not_undone(place)[::-1]:
            if each.before.tree != after.tree:
                found.append(each)
                after = each.before
        return found

    def redoable(self, place: Workplace, now: Snapshot) -> Checkpoint | None:
        """The checkpoint to redo, only while the files are as its undo left them.

        Otherwise later work would be lost.
        """
        fitting = (c for c in self.of(place) if c.undone_to and c.undone_to.tree == now.tree)
        return max(fitting, key=lambda each: each.id, default=None)

    def _not_undone(self, place: Workplace) -> list[Checkpoint]:
        return [each for each in self.of(place) if not each.undone_from]

    async def undo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        worktree, target = place.in_git(), checkpoint.before
        await self.keep(place, now, f"undone-{checkpoint.id}-{now.tree[:8]}")
        if await asyncio.to_thread(_is_published, worktree, now, target, place.session.pushed):
            target = Snapshot(now.head, target.tree)
        # The later turns that go with it become part of this one, and a redo brings back all.
        later = [each.id for each in self._not_undone(place) if each.id > checkpoint.id]
        with self._database.transaction():
            self._database.run(checkpoints.delete().where(checkpoints.c.id.in_(later)))
            self._database.update(checkpoints, checkpoint.id, undone_from=now, undone_to=target)
        await asyncio.to_thread(worktree.restore, target)

    async def redo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        assert checkpoint.undone_from and checkpoint.undone_to
        target = checkpoint.undone_from
        if now.head != checkpoint.undone_to.head:  # The undone state has been committed since.
            target = Snapshot(now.head, target.tree)
        await asyncio.to_thread(place.in_git().restore, target)
        self._database.update(checkpoints, checkpoint.id, undone_from=None, undone_to=None)


def _is_published(worktree: Worktree, now: Snapshot, target: Snapshot, pushed: str | None) -> bool:
    """Whether commits after `target` are merged or pushed, so that the branch must keep them."""
    with worktree.git() as git:
        since = ("rev-list", "--first-parent", now.head, "--not", target.head)
        elsewhere = (f"--exclude={worktree.branch}", "--branches", "--remotes")
        is_published = git(*since) != git(*since, *elsewhere, *filter(None, [pushed]))
        if is_published and git(*since, "--merges"):
            raise TurnError("That would undo a merge that has already left this worktree.")
        return is_published


def _checkpoint(row: RowMapping) -> Checkpoint:
    undone = (row[name] and Snapshot(*row[name]) for name in ("undone_from", "undone_to"))
    return Checkpoint(row["id"], row["turn_id"], Snapshot(*row["before"]), row["after"], *undone)

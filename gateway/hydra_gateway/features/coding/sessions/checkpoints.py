"""The state before each turn, kept under private refs, and going back and forth between them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import time

from sqlalchemy import bindparam

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.core import checkpoints
from hydra_gateway.base.timing import HOUR, run_to_end
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.turns.endings import RESUME_OPTION
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Interrupted
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.cleanup import delete_all
from hydra_gateway.tools.workspace.folders import links_in
from hydra_gateway.tools.workspace.git import GitError
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Snapshot, Worktree

DIFF, DISCARD = Option("diff", "Diff"), Option("discard", "Discard")
CHECKPOINT = "checkpoint"
"""The key, in an interruption's details, of the checkpoint that [Discard] restores."""
_MOST_CHECKPOINTS, _KEPT_SECONDS = 100, 14 * 24 * HOUR
_MOST_TURNS = 2**32
_of_session = checkpoints.select().filter_by(session_id=bindparam("session"))
_OF_SESSION = Prepared(_of_session.order_by(checkpoints.c.id))
_OF_TURN = Prepared(
    _of_session.filter_by(turn_id=bindparam("turn")).where(checkpoints.c.undone_from.is_(None))
)


@frozen
class Checkpoint:
    id: int
    turn_id: int
    """Negative if it was undone and the turn then went on, with a checkpoint of its own."""
    before: Snapshot
    after: str | None
    """The git tree after its turn, or None if the turn did not finish."""
    undone_from: Snapshot | None
    undone_to: Snapshot | None

    @property
    def made_by_turn(self) -> int:
        """The turn's id, even if `turn_id` has been made negative."""
        return self.turn_id % _MOST_TURNS


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, place: Workplace) -> list[Checkpoint]:
        """The session's checkpoints, oldest first."""
        return list(map(_checkpoint, self._database.all(_OF_SESSION, session=place.session.id)))

    def of_turn(self, session_id: int | None, turn_id: int) -> Checkpoint | None:
        """The turn's checkpoint, which exists once it was allowed to change a worktree."""
        row = self._database.first(_OF_TURN, session=session_id, turn=turn_id)
        return _checkpoint(row) if row else None

    def offer_discard(self, turn: Turn, interrupted: Interrupted) -> Interrupted:
        """Adds [Diff] and [Discard] to the card of a coding turn that has changed something."""
        if not (found := self.of_turn(turn.session_id, turn.id)):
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
        if not (worktree := place.worktree):
            yield _nothing
            return
        is_stored, name = bool(self.of_turn(place.session.id, turn_id)), f"before-{turn_id}"
        checkout = worktree.checkout()
        for each in self.of(place):
            if each.turn_id == turn_id and each.undone_from:
                await self._detach_from_turn(place, each)

        def look() -> Snapshot:
            with worktree.git() as git:
                now = worktree.snapshot()
                place.ignored_files.begin(turn_id)
            if not is_stored:
                worktree.keep(now, name, checkout.configured_like(git))
            return now

        async def before_change() -> None:
            nonlocal is_stored
            before = await asyncio.shield(looking)
            if not is_stored:
                row = {"session_id": place.session.id, "turn_id": turn_id, "before": before}
                self._database.insert(checkpoints, row)
                _half_way(place).unlink(missing_ok=True)
                is_stored = True

        async def prepare() -> Snapshot:
            with suppress(GitError, OSError):  # The next turn tries again.
                await self._expire(place)
            return await asyncio.to_thread(look)

        def finish(before: Snapshot) -> None:
            place.ignored_files.finish(turn_id)
            _note_arrival(place, before)

        looking = asyncio.create_task(prepare())
        try:
            yield before_change
        finally:
            await asyncio.gather(looking, return_exceptions=True)
            with suppress(TurnError, OSError):  # The next turn's start then does it.
                if is_stored:
                    await asyncio.to_thread(finish, await looking)
                else:
                    place.ignored_files.forget(turn_id)
                    await asyncio.to_thread(worktree.stop_keeping, name, checkout)

    async def _detach_from_turn(self, place: Workplace, undone: Checkpoint) -> None:
        """Move what is kept under the turn's id, which a redo needs and the turn would replace."""
        unique = undone.turn_id - undone.id * _MOST_TURNS  # A turn can be resumed many times.
        await self.keep(place, undone.before, f"before-{unique}")
        place.ignored_files.duplicate(undone.turn_id, unique)
        self._database.update(checkpoints, undone.id, turn_id=unique)
        place.ignored_files.forget(undone.turn_id)

    def finish(self, checkpoint: Checkpoint, tree: str) -> None:
        self._database.update(checkpoints, checkpoint.id, after=tree)

    def forget(self, place: Workplace) -> None:
        """Drop a session's checkpoints. Their refs expire later.

        Needed once others' commits have come in, since going back would undo those too.
        """
        self._database.run(checkpoints.delete().filter_by(session_id=place.session.id))

    async def keep(self, place: Workplace, snapshot: Snapshot, name: str) -> None:
        await asyncio.to_thread(place.in_git().keep, snapshot, name)

    async def _expire(self, place: Workplace) -> None:
        """Let git have back what only old checkpoints, and work undone long ago, still hold."""
        rows, git = self.of(place), place.in_git().checkout()
        if old := [each.id for each in rows[:-_MOST_CHECKPOINTS]]:
            self._database.run(checkpoints.delete().where(checkpoints.c.id.in_(old)))
        rows, prefix = rows[len(old) :], f"refs/{place.in_git().branch}/"
        needed = {f"before-{each.turn_id}" for each in rows} | {"pre-setup", "setup", "checkout"}
        needed |= {_undone_name(each, each.undone_from) for each in rows if each.undone_from}

        def delete_refs() -> None:
            place.ignored_files.keep_only(each.turn_id for each in rows)
            looked, today = place.in_git().state / "refs-expired", time() // (24 * HOUR)
            if read_state(looked) == today:  # Starting git takes CPU from the agent.
                return
            shape = "--format=%(committerdate:unix) %(refname)"
            made = (row.split() for row in git("for-each-ref", shape, f"{prefix}*").splitlines())
            gone = [
                ref
                for when, ref in made
                if ref.removeprefix(prefix) not in needed and int(when) < time() - _KEPT_SECONDS
            ]
            delete_all(git, gone)
            write_state(looked, today)

        await asyncio.to_thread(delete_refs)

    def half_way(self, place: Workplace) -> Checkpoint | None:
        """The checkpoint whose undo or redo failed or was cut off, with some files changed."""
        number, state = read_state(_half_way(place), (None, None))
        found = next((each for each in self.of(place) if each.id == number), None)
        return found and replace(found, undone_from=Snapshot(*state), undone_to=None)

    def undoable(self, place: Workplace, now: Snapshot) -> list[Checkpoint]:
        """The checkpoints of turns that changed a file and are not undone, newest first."""
        if half_way := self.half_way(place):
            return [half_way]
        found, after = [], now
        for each in self._not_undone(place)[::-1]:
            if each.before.tree != after.tree or place.ignored_files.changed(each.turn_id):
                found.append(each)
                after = each.before
        return found

    def redoable(self, place: Workplace, now: Snapshot) -> Checkpoint | None:
        """The checkpoint to redo, only while the files are as its undo left them.

        Otherwise later work would be lost.
        """
        order = {number: at for at, number in enumerate(read_state(_undo_order(place), []))}

        def fits(left: str, is_recent: bool) -> bool:
            if left == now.tree or is_recent:
                return left == now.tree
            # Release 0.2 kept only a link for a nested repository, whatever its files were.
            git = place.in_git().checkout()
            links = tuple(f"{path}/" for path in links_in(git, left))
            return all(f"{p}/".startswith(links) for p in trees.differences(git, left, now.tree))

        fitting = (
            c for c in self.of(place) if c.undone_to and fits(c.undone_to.tree, c.id in order)
        )
        last = max(fitting, key=lambda each: (order.get(each.id, -1), each.id), default=None)
        return self.half_way(place) or last

    def _not_undone(self, place: Workplace) -> list[Checkpoint]:
        return [each for each in self.of(place) if not each.undone_from]

    async def undo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        await run_to_end(self._undo(place, checkpoint, now))

    async def _undo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        worktree, target = place.in_git(), checkpoint.before
        await self.keep(place, now, _undone_name(checkpoint, now))
        if await asyncio.to_thread(_is_published, worktree, now, target, place.session.pushed):
            target = Snapshot(now.head, target.tree)
        # The later turns that go with it become part of this one, and a redo brings back all.
        later = [each for each in self._not_undone(place) if each.id > checkpoint.id]
        if not checkpoint.undone_from:
            turns = [each.turn_id for each in (checkpoint, *later)]
            await asyncio.to_thread(place.ignored_files.join, turns)
        done = checkpoint.undone_from or now
        await asyncio.to_thread(_restore, place, checkpoint, done, target, "before")
        with self._database.transaction():
            self._database.run(
                checkpoints.delete().where(checkpoints.c.id.in_([each.id for each in later]))
            )
            self._database.update(checkpoints, checkpoint.id, undone_from=done, undone_to=target)
        order = read_state(_undo_order(place), [])[-_MOST_CHECKPOINTS:]
        _half_way(place).unlink()
        write_state(_undo_order(place), [*order, checkpoint.id])

    async def redo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        await run_to_end(self._redo(place, checkpoint, now))

    async def _redo(self, place: Workplace, checkpoint: Checkpoint, now: Snapshot) -> None:
        assert checkpoint.undone_from
        target = done = checkpoint.undone_from
        if not checkpoint.undone_to:
            await self.keep(place, now, _undone_name(checkpoint, now))
        elif now.head != checkpoint.undone_to.head:  # The undone state has been committed since.
            target = Snapshot(now.head, target.tree)
        if checkpoint.undone_to and (left := checkpoint.undone_to.tree) != now.tree:
            git = place.in_git().checkout()
            since = await asyncio.to_thread(trees.differences, git, left, now.tree)
            entries = {path: each.new for path, each in since.items()}
            tree = await asyncio.to_thread(trees.with_entries, git, done.tree, entries)
            target = done = target._replace(tree=tree)
        await asyncio.to_thread(_restore, place, checkpoint, done, target, "after")
        self._database.update(checkpoints, checkpoint.id, undone_from=None, undone_to=None)
        _half_way(place).unlink()


def _restore(
    place: Workplace, checkpoint: Checkpoint, done: Snapshot, target: Snapshot, side: str
) -> None:
    """Go to one side of a checkpoint's turn. `done` is the state with the turn in it."""
    try:
        write_state(_half_way(place), (checkpoint.id, done))
        with place.in_git().git():
            # A file that the turn began to ignore is in the earlier tree, which has the last word.
            if side == "before":
                place.ignored_files.restore(checkpoint.turn_id, side)
            place.in_git().restore(target)
            place.in_git().drop_rebase()
            if side == "after":
                place.ignored_files.restore(checkpoint.turn_id, side)
    except (GitError, OSError) as error:
        reason = str(error) if isinstance(error, GitError) else escape(error.strerror or "?")
        raise TurnError(
            "That did not finish, and nothing is lost. Once the cause is fixed, /undo takes the "
            f"turn back and /redo keeps it.\n{reason}"
        ) from None


async def _nothing() -> None:
    pass


def _undone_name(checkpoint: Checkpoint, state: Snapshot) -> str:
    return f"undone-{checkpoint.id}-{state.tree[:8]}"


def _half_way(place: Workplace) -> Path:
    return place.in_git().state / "half-way"


def _undo_order(place: Workplace) -> Path:
    return place.in_git().state / "undo-order"


def _arrivals(worktree: Worktree) -> Path:
    return worktree.state / "arrivals"


def _note_arrival(place: Workplace, before: Snapshot) -> None:
    """Note others' commits that the agent brought in, which later look like its own, merged."""
    worktree = place.in_git()
    if (head := worktree.position()[0]) == before.head:
        return
    if (base := place.base_of(Snapshot(head, before.tree))) != place.base_of(before):
        earlier = read_state(_arrivals(worktree), [])[-_MOST_CHECKPOINTS:]
        write_state(_arrivals(worktree), [*earlier, base])


def _is_published(worktree: Worktree, now: Snapshot, target: Snapshot, pushed: str | None) -> bool:
    """Whether commits after `target` are merged or pushed, so that the branch must keep them."""
    with worktree.git() as git:
        arrived = [
            each
            for each in read_state(_arrivals(worktree), [])
            if git.contains(now.head, each) and not git.contains(target.head, each)
        ]
        since = ("rev-list", "--first-parent", now.head, "--not", target.head, *arrived)
        elsewhere = (f"--exclude={worktree.branch}", "--branches", "--remotes")
        is_published = git(*since) != git(*since, *elsewhere, *filter(None, [pushed]))
        if is_published and (arrived or git(*since, "--merges")):
            raise TurnError(
                "That would undo a merge that has already been pushed or merged elsewhere."
            )
        return is_published


def _checkpoint(row: Row) -> Checkpoint:
    undone = (row[name] and Snapshot(*row[name]) for name in ("undone_from", "undone_to"))
    return Checkpoint(row["id"], row["turn_id"], Snapshot(*row["before"]), row["after"], *undone)

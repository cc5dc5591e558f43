"""A writer's time in the worktree: one at a time, and each try undone only to where it began."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hydra_channels.escapes import code, shorten
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.turns.runner import Parked
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import merges
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.engine.workspace import RunWorkspace
from hydra_gateway.workflows.lifecycle import BEHIND, Halt
from hydra_gateway.workflows.records import UNDER_WAY


@dataclass(frozen=True)
class WriteAccess:
    place: Workplace
    before: str
    """The commit from which the step started."""
    is_continued: bool
    """The worktree holds what an earlier try at it left."""


@dataclass(frozen=True)
class Writers:
    segment: RunSegment
    workspace: RunWorkspace
    uses: RunDependencies

    @asynccontextmanager
    async def writing(self, key: str) -> AsyncIterator[WriteAccess]:
        """Hold the worktree for a step.

        A try that was cut off by a crash or a failure is set aside; one that waits is kept.
        """
        place = await self.workspace.place()
        async with self.uses.workplaces.holding(place):
            self._wait_for_other_run(place)
            await self.uses.workplace_setup.prepare(place, self.segment.progress)
            access = await self._begin_try(place, key)
            start = await asyncio.to_thread(place.in_git().snapshot)
            self._note(key, access, left=access.is_continued, start=start)
            try:
                yield access
            except (asyncio.CancelledError, Parked, Halt, TimeoutError):
                self._note(key, access, left=True)
                raise
            except Exception:
                await self._set_aside(place, start)
                self._note(key, access, left=access.is_continued)
                raise

    @asynccontextmanager
    async def trying(self, key: str) -> AsyncIterator[Workplace]:
        """Hold the worktree for a step that runs commands there, and then put its files back."""
        segment, place, mark = self.segment, await self.workspace.place(), f"{key}/files"
        async with self.uses.workplaces.holding(place):
            cut_off = segment.records.step(segment.id, mark)
            later = [
                c for c in self.uses.checkpoints.of(place) if c.turn_id > segment.progress.turn.id
            ]
            if cut_off and cut_off.result and not later:
                await self._set_aside(place, Snapshot(*cut_off.result))
            start = await asyncio.to_thread(place.in_git().snapshot)
            segment.records.put_step(segment.id, mark, "notice", start)
            try:
                yield place
            finally:
                await self._set_aside(place, start, "trying the code")
                segment.records.put_step(segment.id, mark, "notice")

    async def commit(self, access: WriteAccess, message: str) -> str:
        place, record = access.place, self.segment.record
        subject, _, body = message.replace("\0", "").strip().partition("\n")
        message = f"{shorten(subject, 72).rstrip('.') or place.session.title}\n\n{body.strip()}"
        news = f"{record.name} has worked in this folder, and committed. Read files afresh."
        if news not in place.session.news:
            self.uses.sessions.tell_agent(place.session, news)
        return await asyncio.to_thread(merges.commit_all, place.in_git(), message.strip())

    def _wait_for_other_run(self, place: Workplace) -> None:
        """Wait for another run in this worktree: each would check, and might redo, the other's."""
        segment = self.segment
        if segment.record.base:
            return
        for other in segment.records.find(UNDER_WAY, session_id=place.session.id):
            if other.base and not segment.records.step(segment.id, key := f"behind/{other.id}"):
                news = f"{other.name} is at work in this worktree. This goes on when it has ended."
                raise Halt(news, (Option("now", "Don't wait"),), key, details={BEHIND: other.id})

    async def _begin_try(self, place: Workplace, key: str) -> WriteAccess:
        segment, turn_id = self.segment, self.segment.progress.turn.id
        earlier = segment.records.step(segment.id, key)
        tried = earlier.details if earlier else {}
        newest = [each.turn_id for each in self.uses.checkpoints.of(place)[-1:]]
        async with self.uses.checkpoints.recording(place, turn_id) as before_change:
            await before_change()
        cut_off = tried.get("start")
        # Once anything else has worked here, going back would take that along.
        if cut_off and newest == [turn_id]:
            await self._set_aside(place, Snapshot(*cut_off))
            cut_off = None
        if cut_off or tried.get("left"):
            return WriteAccess(place, tried["before"], is_continued=True)
        message = place.session.title
        before = await asyncio.to_thread(merges.commit_all, place.in_git(), message)
        if not self.workspace.writes():
            segment.change(base=before)
        return WriteAccess(place, before, is_continued=False)

    def _note(
        self, key: str, access: WriteAccess, *, left: bool, start: Snapshot | None = None
    ) -> None:
        """`start` is there while a try is under way, and so after a crash."""
        about = {"before": access.before, "left": left, "start": start}
        self.segment.records.put_step(self.segment.id, key, "ask", finished=False, **about)

    async def _set_aside(
        self, place: Workplace, start: Snapshot, left_by: str = "an unfinished step"
    ) -> None:
        worktree = place.in_git()
        now = await asyncio.to_thread(worktree.snapshot)
        if now.tree != start.tree:
            name = f"partial-{self.segment.id}-{now.tree[:8]}"
            await self.uses.checkpoints.keep(place, now, name)
            ref = code(f"refs/{worktree.branch}/{name}")
            self.segment.tell_once(name, f"changes that {left_by} left are set aside as {ref}.")
        await asyncio.to_thread(worktree.restore, start)

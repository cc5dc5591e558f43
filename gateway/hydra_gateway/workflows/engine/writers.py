"""A writer's time in the worktree: one at a time, and each try undone only to where it began."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from hydra_channels.escapes import code, shorten
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.turns.runner import Parked
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import merges
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.engine.workspace import RunWorkspace
from hydra_gateway.workflows.lifecycle import BEHIND, Halt
from hydra_gateway.workflows.records import UNDER_WAY

_NOT_FOR_A_COMMIT = re.compile(
    r"(?im)^```.*|(?:note: )?(?:\bI (?:did|could|have|was) ?n[o'’]t (?:\w+ ){0,2}r[au]n\b"
    r"|(?:(?<=^)|(?<=[.:] ))(?:the )?tests (?:were|have) ?n[o'’]t (?:been )?run\b).*?(?:\.\s|$)"
)


class WriteAccess(NamedTuple):
    place: Workplace
    before: str
    """The commit from which the step started."""
    is_continued: bool
    """The worktree holds what an earlier try at it left."""


@asynccontextmanager
async def writing(workspace: RunWorkspace, key: str) -> AsyncIterator[WriteAccess]:
    """Hold the worktree for a step.

    A try that was cut off by a crash or a failure is set aside; one that waits is kept.
    """
    segment, place = workspace.segment, await workspace.place()
    async with segment.uses.workplaces.holding(place):
        if not workspace.base:
            _wait_for_other_run(segment, place)
        await segment.uses.workplace_setup.prepare(place, segment.progress)
        access = await _begin_try(workspace, place, key)
        start = await asyncio.to_thread(place.in_git().snapshot)
        note = partial(segment.put_step, key, "ask", finished=False, before=access.before)
        note(left=access.is_continued, start=start)  # Only a crash leaves `start` stored.
        try:
            yield access
        except (asyncio.CancelledError, Parked, Halt, TimeoutError):
            note(left=True)
            raise
        except Exception:
            await _set_aside(segment, place, start)
            note(left=access.is_continued)
            raise


@asynccontextmanager
async def trying(workspace: RunWorkspace, key: str) -> AsyncIterator[Workplace]:
    """Hold the worktree for a step that runs commands there, and then put its files back."""
    segment, place, mark = workspace.segment, await workspace.place(), f"{key}/files"
    async with segment.uses.workplaces.holding(place):
        cut_off, turn_id = segment.step(mark), segment.progress.turn.id
        has_later = any(each.turn_id > turn_id for each in segment.uses.checkpoints.of(place))
        if cut_off and cut_off.result and not has_later:
            await _set_aside(segment, place, Snapshot(*cut_off.result))
        start = await asyncio.to_thread(place.in_git().snapshot)
        segment.put_step(mark, "notice", start)
        try:
            yield place
        finally:
            await _set_aside(segment, place, start, "trying the code")
            segment.put_step(mark, "notice")


async def commit(segment: RunSegment, place: Workplace, message: str) -> str:
    message = _NOT_FOR_A_COMMIT.sub("", message.replace("\0", ""))
    subject, _, body = message.strip().partition("\n")
    message = f"{shorten(subject, 72).rstrip('.') or place.session.title}\n\n{body.strip()}"
    news = f"{segment.record.name} has worked in this folder, and committed. Read files afresh."
    if news not in place.session.news:
        segment.uses.sessions.tell_agent(place.session, news)
    return await asyncio.to_thread(merges.commit_all, place.in_git(), message.strip())


def _wait_for_other_run(segment: RunSegment, place: Workplace) -> None:
    """Wait for another run in this worktree: each would check, and might redo, the other's."""
    for other in segment.records.find(UNDER_WAY, session_id=place.session.id):
        if other.base and not segment.step(key := f"behind/{other.id}"):
            news = f"{other.name} is at work in this worktree. This goes on when it has ended."
            raise Halt(news, (Option("now", "Don't wait"),), key, details={BEHIND: other.id})


async def _begin_try(workspace: RunWorkspace, place: Workplace, key: str) -> WriteAccess:
    segment, checkpoints = workspace.segment, workspace.uses.checkpoints
    earlier, turn_id = segment.step(key), segment.progress.turn.id
    tried = earlier.details if earlier else {}
    newest = [each.turn_id for each in checkpoints.of(place)[-1:]]
    async with checkpoints.recording(place, turn_id) as before_change:
        await before_change()
    cut_off = tried.get("start")
    # Once anything else has worked here, going back would take that along.
    if cut_off and newest == [turn_id]:
        await _set_aside(segment, place, Snapshot(*cut_off))
        cut_off = None
    if cut_off or tried.get("left"):
        return WriteAccess(place, tried["before"], is_continued=True)
    before = await asyncio.to_thread(merges.commit_all, place.in_git(), place.session.title)
    if not (workspace.own or workspace.writes()):
        segment.change(base=before)
    return WriteAccess(place, before, is_continued=False)


async def _set_aside(
    segment: RunSegment, place: Workplace, start: Snapshot, left_by: str = "an unfinished step"
) -> None:
    worktree = place.in_git()
    now = await asyncio.to_thread(worktree.snapshot)
    if now.tree != start.tree:
        name = f"partial-{segment.id}-{now.tree[:8]}"
        await segment.uses.checkpoints.keep(place, now, name)
        ref = code(f"refs/{worktree.branch}/{name}")
        segment.tell_once(name, f"The changes that {left_by} left are set aside as {ref}.")
    await asyncio.to_thread(worktree.restore, start)

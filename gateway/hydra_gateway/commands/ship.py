"""Commands that take finished work out of its worktree, and clear up after it."""

import asyncio
from dataclasses import replace

from hydra_channels.escapes import escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.merger import Merger
from hydra_gateway.features.coding.publisher import Publisher
from hydra_gateway.features.coding.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace import cleanup
from hydra_gateway.tools.workspace.git import GitError, readable
from hydra_gateway.workflows.records import RESUMABLE, RunRecords


@command(
    "pr",
    summary="Push the work, and open its pull request",
    role=Role.MEMBER,
    aliases=("push",),
    everyday=True,
)
async def pr(
    request: Request, progress: Progress, workplaces: Workplaces, publisher: Publisher
) -> str:
    """If the session has a pull request already, this pushes to it. Never with force. A member's
    request goes to an owner."""
    if len(request.text.split()) not in (0, 2):  # Two numbers are a button's.
        return "Send /pr by itself. To work on a pull request, write `PR #12` in a message."
    async with workplaces.between_turns(progress, *(numbers := request.numbers(2))) as place:
        return await publisher.publish(place, progress, *numbers[1:])


@command("merge", summary="Merge the work into your checkout", role=Role.OWNER, everyday=True)
async def merge(
    request: Request, progress: Progress, workplaces: Workplaces, merger: Merger, turns: Turns
) -> str:
    """It commits what is uncommitted, and refuses if the merge would overwrite local work."""
    async with workplaces.between_turns(progress, *(numbers := request.numbers(2))) as place:
        result = await merger.merge(place, progress, *numbers[1:])
        if isinstance(result, str):
            return result
        task = (
            f"{result.target} has been merged into this branch, with conflicts in: "
            f"{', '.join(map(readable, result.files))}. Edit those files to keep what both sides "
            "meant, and remove every conflict marker."
        )
        turn = replace(request, text=task).as_turn(Route.CODE)
        turns.submit(replace(turn, session_id=place.session.id))
        return "The agent is resolving them. When it has finished, /merge again."


@command(
    "worktrees",
    "[clean]",
    summary="List worktrees, or remove the finished ones",
    role=Role.OWNER,
    private=True,
    as_task=AsTask.ALWAYS,
)
async def worktrees(
    request: Request,
    workplaces: Workplaces,
    sessions: Sessions,
    sandboxes: Sandboxes,
    runs: RunRecords,
) -> Reply:
    """Only one whose work is all merged or pushed is ever removed."""
    if (words := [word.lower() for word in request.words(most=1)]) not in ([], ["clean"]):
        raise UsageError
    lines, finished = [], False
    for session in sessions.all():
        if (place := workplaces.of(session)).worktree and (
            session.prepared or place.directory.exists()
        ):
            state: str | None
            if unended := runs.find(RESUMABLE, session_id=session.id, most=1):
                state = f"kept for {unended[0].name}, until it ends or `/cancel {unended[0].id}`"
            else:
                state = await _tidy(place, workplaces, sessions, sandboxes, remove=bool(words))
            finished = finished or state is None
            lines.append(f"{place.label}: {state or 'finished, and can be removed'}")
    buttons = (Button("Remove finished", "/worktrees clean"),) if finished else ()
    return Reply("\n".join(lines) or "There are no worktrees.", buttons)


async def _tidy(
    place: Workplace,
    workplaces: Workplaces,
    sessions: Sessions,
    sandboxes: Sandboxes,
    *,
    remove: bool,
) -> str | None:
    worktree = place.in_git()
    if workplaces.is_in_use(place.session) or workplaces.is_held(place.session):
        return "kept, a turn is using it"
    async with workplaces.holding(place):
        if not worktree.directory.exists():
            sessions.change(place.session, removed=remove)
            return "its folder is gone, and its branch is kept"
        if reason := await asyncio.to_thread(
            cleanup.reason_to_keep, worktree, place.session.pushed
        ):
            return f"kept, {reason}"
        if not remove:
            return None
        await sandboxes.end(place.session.id)
        try:
            await asyncio.to_thread(cleanup.remove, worktree)
        except GitError as error:
            return f"git could not remove it: {escape(shorten(error.complaint, 200))}"
        sessions.change(place.session, removed=True)
        return "removed"

"""Listing worktrees, and removing them."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.session_removal import SessionRemoval
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace import cleanup
from hydra_gateway.tools.workspace.git import GitError
from hydra_gateway.workflows.records import RESUMABLE, RunRecords

_DISCARD_BUTTONS = 8


@command(
    "worktrees",
    "[clean | discard <number>]",
    summary="List worktrees, or remove the finished ones",
    role=Role.OWNER,
    private=True,
    as_task=AsTask.ALWAYS,
)
async def worktrees(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    sessions: Sessions,
    removal: SessionRemoval,
    runs: RunRecords,
) -> Reply | str:
    """`clean` removes only those whose work is all merged or pushed. `discard` shows what one
    would lose, and asks."""
    words = [word.lower() for word in request.words(most=2)]
    workplaces.repair()
    found = map(workplaces.of, sessions.all())
    places = [p for p in found if p.worktree and (p.session.prepared or p.directory.exists())]

    def busy(place: Workplace) -> str | None:
        if unended := runs.find(RESUMABLE, session_id=place.session.id, most=1):
            return f"kept for {unended[0].name}, until it ends or `/cancel {unended[0].id}`"
        is_used = workplaces.is_in_use(place.session) or workplaces.is_held(place.session)
        return "kept, a turn is using it" if is_used else None

    if len(words) == 2 and words[0] == "discard":
        if not (place := next((p for p in places if p.session.id == number(words[1])), None)):
            return "There is no such worktree. /worktrees lists them."
        if not (state := busy(place)):
            async with workplaces.holding(place):
                await _confirm_discard(place, progress)
                await removal.remove(place)
        return f"{place.label}: {state or 'discarded'}"
    if words not in ([], ["clean"]):
        raise UsageError
    lines, buttons, finished = [], [], False
    for place in places:
        if not (state := busy(place)):
            async with workplaces.holding(place):
                if not place.directory.exists():
                    sessions.change(place.session, removed=bool(words))
                    state = "its folder is gone, and its branch is kept"
                elif reason := await _reason_to_keep(place):
                    state, label = f"kept, {reason}", f"Discard #{place.session.id}"
                    buttons.append(Button(label, f"/worktrees discard {place.session.id}"))
                elif words:
                    try:
                        await removal.remove(place)
                        state = "removed"
                    except TurnError as error:
                        state = str(error)
        finished = finished or not state
        lines.append(
            f"#{place.session.id} {place.label}: {state or 'finished, and can be removed'}"
        )
    if words:
        await _delete_leftover_refs(workplaces, sessions)
    clean = [Button("Remove finished", "/worktrees clean")] * finished
    text = "\n".join(lines) or "There are no worktrees."
    return Reply(text, (*clean, *buttons[-_DISCARD_BUTTONS:]))


async def _reason_to_keep(place: Workplace) -> str | None:
    return await asyncio.to_thread(cleanup.reason_to_keep, place.in_git(), place.session.pushed)


async def _confirm_discard(place: Workplace, progress: Progress) -> None:
    text = f"Delete the worktree and the branch of {place.label}? That cannot be undone."
    if reason := await _reason_to_keep(place):
        text += f"\n{reason[0].upper()}{reason[1:]}."
    key = ""
    with suppress(GitError, OSError):
        change = await asyncio.to_thread(place.change)
        key, text = change.key, text + f"\nIts change is {change.summary}" * bool(change.files)
    options = (Option("yes", "Delete it"), Option(NO, "Keep it"))
    question = Question("discard", text, options, f"{place.session.id} {key} {reason}")
    await progress.confirm(question, "It is kept.")


async def _delete_leftover_refs(workplaces: Workplaces, sessions: Sessions) -> None:
    by_project = defaultdict(list)
    for session in sessions.removed():
        by_project[session.project].append(session)
    for removed in by_project.values():
        git = workplaces.of(removed[0]).in_git().checkout()
        with suppress(GitError):  # The project may be gone.
            branches = [each.branch or "" for each in removed]
            await asyncio.to_thread(cleanup.delete_leftover_refs, git, branches)

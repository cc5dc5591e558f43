"""Commands that take a turn back, and bring it back again."""

import asyncio
from dataclasses import replace

from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import counted
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.results.cards import whole_session, with_next_steps
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoint, Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.merges import named


@command(
    "rollback",
    summary="Undo the last turn's changes",
    role=Role.MEMBER,
    everyday=True,
    aliases=("undo",),
)
async def rollback(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    checkpoints: Checkpoints,
    sessions: Sessions,
    records: TurnRecords,
) -> Reply | str:
    """New files go too. /undo does the same, and /redo reverses it."""
    if len(request.text.split()) not in (0, 2):  # Two numbers are a button's.
        return "Send /rollback with nothing after it. It goes back one turn each time."
    numbers = request.numbers(2)
    async with workplaces.between_turns(progress, *numbers[:1]) as place:
        now = await asyncio.to_thread(place.in_git().snapshot)
        undoable = checkpoints.undoable(place, now)
        # A run that a crash cut short goes on with the checkpoint it chose, not the next one.
        wanted = progress.turn.details.checkpoint or next(iter(numbers[1:]), None)
        later = next((i for i, each in enumerate(undoable) if wanted in (None, each.id)), None)
        if later is None:
            gone = "That is already undone, or changed no file."
            return gone if wanted else "There is nothing to roll back."
        checkpoint = undoable[later]
        if not _is_theirs(request, records, *undoable[: later + 1]):
            return "That would undo someone else's turn, which only an owner may do."
        if warning := await _what_else_goes(place, later, undoable[0], now.tree):
            options = (Option("yes", "Undo all"), Option(NO, "Keep them"))
            question = Question(
                "undo", warning, options, now.tree, {}, request.role, request.sender
            )
            await progress.confirm(question, "Nothing was undone.")
        progress.note(details=replace(progress.turn.details, checkpoint=checkpoint.id))
        await checkpoints.undo(place, checkpoint, now)
        changed = await _changes(
            place, checkpoint.before.tree, (checkpoint.undone_from or now).tree
        )
        ignored = _about_ignored(place, checkpoint)
        news = f"The user rolled back your last changes to these files:\n{diffs.listing(changed)}"
        sessions.tell_agent(place.session, news + ignored)
        redo = Button("Redo", f"/redo {place.session.id}")
        left = whole_session(await place.change_for_card(), [])
        text = (
            f"Rolled back {diffs.totals(changed)}.\n{diffs.listing(changed)}".strip()
            + ignored
            + left
        )
        return Reply(text, (redo,))


@command("redo", summary="Bring back what was just undone", role=Role.MEMBER)
async def redo(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    checkpoints: Checkpoints,
    sessions: Sessions,
    records: TurnRecords,
) -> Reply | str:
    async with workplaces.between_turns(progress, *request.numbers(1)) as place:
        now = await asyncio.to_thread(place.in_git().snapshot)
        checkpoint = checkpoints.redoable(place, now)
        if (
            checkpoint
            and checkpoint.undone_to
            and await _ignored_since(place, checkpoint, "before")
        ):
            checkpoint = None
        if not checkpoint or not checkpoint.undone_from:
            return "There is nothing to redo. If files have changed since an undo, undo that first."
        if not _is_theirs(request, records, checkpoint):
            return "That would redo someone else's turn, which only an owner may do."
        await checkpoints.redo(place, checkpoint, now)
        change = await place.change_for_card()
        changed = await _changes(place, now.tree, change.now.tree)
        news = f"The user brought back the changes that were rolled back:\n{diffs.listing(changed)}"
        sessions.tell_agent(place.session, news)
        in_all = whole_session(change, changed)
        text = f"Brought back {diffs.totals(changed)}.{_about_ignored(place, checkpoint)}{in_all}"
        return await with_next_steps(Reply(text), place)


def _is_theirs(request: Request, records: TurnRecords, *checkpoints: Checkpoint) -> bool:
    turns = (records.get(each.made_by_turn) for each in checkpoints)
    return request.role is Role.OWNER or all(
        turn and turn.sender in request.accounts and turn.role <= request.role for turn in turns
    )


async def _what_else_goes(place: Workplace, later: int, last: Checkpoint, now: str) -> str | None:
    if later:
        return f"That also undoes the {counted(later, 'later turn')} that changed files."
    if last.undone_from:  # It has been asked about, and was left half done.
        return None
    if last.after and last.after != now and not await place.still_has(last.after):
        return "That also undoes what was changed after the turn, which git can no longer list."
    by_hand = diffs.listing(await _changes(place, last.after or now, now))
    if by_hand := f"{by_hand}\n{named(await _ignored_since(place, last, 'after'))}".strip():
        return f"That also undoes these changes, which were made after the turn:\n{by_hand}"
    return None


async def _ignored_since(place: Workplace, checkpoint: Checkpoint, side: str) -> list[str]:
    """The turn's ignored files that are no longer as they were on that side of it."""
    files = place.ignored_files
    lost, versions = (
        files.too_large(checkpoint.turn_id),
        files.changed(checkpoint.turn_id, side=side),
    )
    return [name for name in await asyncio.to_thread(files.differing, versions) if name not in lost]


def _about_ignored(place: Workplace, checkpoint: Checkpoint) -> str:
    lost = place.ignored_files.too_large(checkpoint.turn_id)
    back = [name for name in place.ignored_files.changed(checkpoint.turn_id) if name not in lost]
    text = f"\nAlso {named(back)}, which git ignores." if back else ""
    return text + (f"\nNot {named(lost)}: ignored by git, and too large to keep." if lost else "")


async def _changes(place: Workplace, old: str, new: str) -> list[diffs.FileChange]:
    return await asyncio.to_thread(diffs.changes, place.in_git().checkout(), old, new)

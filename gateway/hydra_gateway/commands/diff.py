"""/diff: a session's change, or a part of it, as a summary, a page and a patch."""

import asyncio
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from hydra_channels.escapes import code
from hydra_channels.protocol import File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor, masked_notice
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import AsTask, Request, command, number
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.results.cards import publish_button
from hydra_gateway.features.coding.sessions.change import SessionChange, tree_number
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.workspace import diffs, trees
from hydra_gateway.tools.workspace.git import Git, readable
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.submodules import opened

_COLLECTED = "git no longer has the files as {} them. /diff shows them as they are now."


@command(
    "diff",
    "[turn] [<path>]",
    summary="Show what this session has changed",
    role=Role.MEMBER,
    everyday=True,
    as_task=AsTask.ALWAYS,
)
async def diff(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    checkpoints: Checkpoints,
    analyst: Analyst,
    redactor: Redactor,
    outbox: Outbox,
    timing: Timing,
) -> Reply | str:
    """It sends a summary, a page to read on a phone and the patch, including uncommitted and new
    files. `turn` shows only the last turn that changed a file. A path is a file, a folder or a
    pattern."""
    scope, rest = request.leading(("turn", "session"))
    is_button = len(rest.split()) <= 2 and all(word.isdecimal() for word in rest.split())
    numbers = [number(word) for word in rest.split()] if is_button else []
    path = "" if is_button else rest.strip("\"'“”‘’`")
    place = workplaces.of_command(progress, *numbers[:1], labelled=False)
    limits = outbox.limits(request.address)
    worktree, most = place.in_git(), limits.upload_bytes
    git, change, notes = worktree.checkout(), await asyncio.to_thread(place.change), ""
    card = place.shown.on_card(numbers[1]) if numbers[1:] else None
    is_earlier = bool(card and card[1] != change.now.tree)
    if card and is_earlier and not await place.still_has(card[1]):
        return f"{place.label}: {_COLLECTED.format('that card described')}"
    if card and is_earlier:  # A button shows what its own card described.
        notes = (
            "\nThat is the change as that card described it. "
            f"/diff shows it as it is now: {change.totals}."
        )
        then = await asyncio.to_thread(diffs.changes, git, *card)
        change = SessionChange(card[0], change.now._replace(tree=card[1]), then)
    last_turn = _last_turn(checkpoints, place, change, *numbers[1:])
    if last_turn and last_turn[1] != change.now.tree and not await place.still_has(last_turn[1]):
        if scope == "turn":
            return f"{place.label}: {_COLLECTED.format('that turn left')}"
        last_turn = None
    old, new, changed = change.base, change.now.tree, change.files
    if scope == "turn":
        if not last_turn:
            return f"{place.label}: no turn has a change to show. /diff shows the whole session."
        old, new = last_turn
        changed = await asyncio.to_thread(diffs.changes, git, old, new)
    if path and changed:
        old, new = await asyncio.to_thread(opened, git, old, new)
        new = await asyncio.to_thread(_only, git, old, new, path, changed)
        changed = await asyncio.to_thread(diffs.changes, git, old, new)
    if not changed:
        return f"{place.label}: no changes.{notes}"

    whole, left_out = await asyncio.to_thread(diffs.patch, git, old, new, 4 * most)
    patch = await asyncio.to_thread(redactor.clean_bytes, whole)
    name = worktree.branch.replace("/", "-") + "-turn" * (scope == "turn") + "-part" * bool(path)
    part = ", last turn" * (scope == "turn") + f", only {path}" * bool(path)
    if patch and limits.opens_pages:
        title = redactor.clean(f"{place.project.name} · {worktree.branch}{part}")
        said = [diffs.totals(changed), *(f"Too large to show: {readable(p)}" for p in left_out)]
        said = [redactor.clean(each) for each in said]
        try:
            async with asyncio.timeout(timing.diff_colours):
                page = await analyst.diff_page(place.project.path, title, said, patch)
        except (TimeoutError, TurnError):
            page = await asyncio.to_thread(_plain_page, title, said, patch)
        if len(page) <= most:
            progress.tell(Reply(file=File(f"{name}.html", page)))
        else:
            notes += "\nIts page is too large to send. `/diff <path>` shows a part."
    if patch:
        for file in _in_pieces(f"{name}.patch", patch, most):
            progress.tell(Reply(file=file))
    if left_out:
        notes += f"\nToo large to send, and left out of the patch: {named(left_out)}."

    if part:  # A part is not what would ship, so it offers no way to ship.
        buttons = [place.button("Whole session", "diff")]
    else:
        if not is_earlier:
            place.shown.add(change)
        buttons = [publish_button(place, change.now)]
        if request.role is Role.OWNER:
            buttons.append(place.button("Merge", "merge", change.now))
        if last_turn and await asyncio.to_thread(diffs.changes, git, *last_turn) != changed:
            buttons.insert(0, place.button("Last turn", "diff turn", change.now))
    about = ", last turn" * (scope == "turn") + f", only {code(path)}" * bool(path)
    text = f"{place.label}{about}: {diffs.totals(changed)}\n{diffs.listing(changed)}{notes}"
    return Reply(text, tuple(buttons), masked_notice(f"{name}.patch") if patch != whole else "")


def _last_turn(
    checkpoints: Checkpoints, place: Workplace, change: SessionChange, seen: int | None = None
) -> tuple[str, str] | None:
    """The trees before and after the turn that led to the one `seen`, or else the newest turn."""
    done = checkpoints.undoable(place, change.now)
    if seen is not None:
        done = [each for each in done if each.after and tree_number(each.after) == seen]
    return (done[0].before.tree, done[0].after or change.now.tree) if done else None


def _only(git: Git, old: str, new: str, typed: str, changed: list[diffs.FileChange]) -> str:
    """The old tree, with only those changes that a path names. Blocks.

    It may lack its start, such as `cart.py`, and its case may be a phone's.
    """
    differences, wanted = trees.differences(git, old, new), str(PurePosixPath(typed)).strip("/")
    tests = (
        lambda path: wanted == "." or f"{path}/".startswith(f"{wanted}/"),
        lambda path: f"/{wanted}/".lower() in f"/{path}/".lower(),
        lambda path: fnmatchcase(path.lower(), wanted.lower()),
    )
    for test in tests:
        if chosen := set(filter(test, map(readable, differences))):
            for renamed in (each.path.split(" → ") for each in changed):
                chosen.update(renamed if chosen.intersection(renamed) else ())
            entries = {p: each.new for p, each in differences.items() if readable(p) in chosen}
            return trees.with_entries(git, old, entries)
    raise TurnError(f"Nothing changed in {code(typed)}. These did:\n{diffs.listing(changed)}")


def _plain_page(title: str, notes: list[str], patch: bytes) -> bytes:
    from hydra_gateway.tools.workspace.diff_page import diff_page

    return diff_page(title, notes, patch, None)


def _in_pieces(name: str, data: bytes, most: int) -> list[File]:
    if len(data) <= most:
        return [File(name, data)]
    return [
        File(f"{name}.{at // most + 1}", data[at : at + most]) for at in range(0, len(data), most)
    ]

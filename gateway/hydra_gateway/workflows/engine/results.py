"""How a run ends: its card, which tells its own work from others', and the lessons it keeps."""

import asyncio
from collections.abc import Sequence

from hydra_channels.escapes import shorten
from hydra_channels.protocol import Button
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.coding.results.cards import beside, publish_button, whole_session
from hydra_gateway.features.memory.notebook import Kind
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.trees import differences
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.engine.documents import Artifact, bullets
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import checked_tree
from hydra_gateway.workflows.engine.workspace import Write
from hydra_gateway.workflows.lifecycle import RESTART

_MOST_LESSONS, _LONGEST = 3, 400
_UNDONE = (
    "What it had written is no longer in its worktree as it left it. After a /rollback, /redo "
    "brings that back. If you go on, its finished steps are not done again."
)


async def result_card(run: Run, text: str, *buttons: Button) -> Reply:
    """Says what the run changed and used. Merging and pushing are left to its buttons."""
    workspace, lines = run.workspace, [f"**{run.record.name}** · {text}"]
    if (place := workspace.present()) and workspace.base:
        now, git = await workspace.snapshot(), await workspace.git()
        files, has_company = await asyncio.to_thread(_own_work, git, workspace.writes(), now)
        if not files:
            lines.append("Nothing was changed.")
        else:
            in_all = whole_session(await place.change_for_card(now), files)
            lines.append(f"It changed {diffs.totals(files)} in {place.label}.{in_all}")
            if has_company:
                lines.append("Other work has changed files there too. The buttons include that.")
            warnings = run.uses.result_cards.warnings
            flags = await warnings(place, workspace.base, now.tree, in_a_run=True)
            lines[-1] += flags.text and f"{flags.text}\n"
            buttons = (
                *beside(buttons, flags.buttons),
                place.button("Diff", "diff", now),
                place.button("Review", "review"),
                publish_button(place, now),
                place.button("Merge", "merge", now),
            )
        if checked_tree(run) not in (None, now.tree):
            lines.append("⚠️ Files have changed since the last check, so it may no longer hold.")
    return Reply("\n".join((*lines, run.segment.closing_line)), buttons)


async def confirm_intact(run: Run) -> None:
    """Ask before going on if the run's work was undone: later steps would build on nothing."""
    if writes := run.workspace.writes():
        now = await run.workspace.snapshot()
        if await asyncio.to_thread(_is_undone, await run.workspace.git(), writes, now):
            key = f"undone/{writes[-1].after[:12]}"
            await run.gate(key, Artifact(_UNDONE), (Option("go", "Go on"), RESTART))


def _own_work(
    git: Git, writes: Sequence[Write], now: Snapshot
) -> tuple[list[diffs.FileChange], bool]:
    """What the run changed, and whether anything else has changed files there since it began."""
    if not writes:
        return [], False
    base, end = writes[0].before, now.tree if _is_undone(git, writes, now) else writes[-1].after
    touched = {path for each in writes for path in differences(git, *each)}
    files = [f for f in diffs.changes(git, base, end) if touched & set(f.path.split(" → "))]
    resumed_at = (*(each.before for each in writes[1:]), now.tree)
    gaps = ((each.after, then) for each, then in zip(writes, resumed_at, strict=True))
    return files, any(left != then and differences(git, left, then) for left, then in gaps)


def _is_undone(git: Git, writes: Sequence[Write], now: Snapshot) -> bool:
    """Whether the writes were undone: by moving the branch, or only the files once pushed."""
    last = writes[-1].after
    left, *earlier = git(
        "rev-parse", *(f"{commit}^{{tree}}" for commit in (last, *(w.before for w in writes)))
    ).split()
    return now.tree != left and (now.tree in earlier or not git.contains(now.head, last))


async def learn(run: Run, lessons: Sequence[str]) -> str:
    """Store lessons, and return lines for the result card, so that none goes in unseen."""
    project, place = await run.workspace.project(), run.workspace.present()

    def write() -> list[str]:
        if place and not place.session.trusted:  # Its code could have dictated them.
            return []
        kept = [shorten(each, _LONGEST) for each in lessons if each.strip()][:_MOST_LESSONS]
        for lesson in kept:
            run.uses.notebook.add(str(project.path), Kind.LESSON, lesson, run_id=run.record.id)
        return kept

    return bullets("It added to /notes", await run.do("lessons", write, list[str]), length=_LONGEST)

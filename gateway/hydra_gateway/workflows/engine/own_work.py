"""Telling a run's own work from whatever else has happened in its worktree."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from hydra_gateway.core.decisions import Option
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.workspace import Write
from hydra_gateway.workflows.lifecycle import RESTART

_UNDONE = (
    "What it had written is no longer in its worktree as it left it. After a /rollback, /redo "
    "brings that back. If you go on, its finished steps are not done again."
)


@dataclass(frozen=True)
class OwnWork:
    files: list[diffs.FileChange]
    has_company: bool
    """Something else has changed files there since the run's first write."""


async def own_work(run: Run, now: Snapshot) -> OwnWork:
    if not (writes := run.workspace.writes()):
        return OwnWork([], has_company=False)
    return await asyncio.to_thread(_own_work, await run.workspace.git(), writes, now)


async def confirm_intact(run: Run) -> None:
    """Ask before going on if the run's work was undone: later steps would build on nothing."""
    if writes := run.workspace.writes():
        now = await run.workspace.snapshot()
        if await asyncio.to_thread(_is_undone, await run.workspace.git(), writes, now):
            key = f"undone/{writes[-1].after[:12]}"
            await run.gate(key, Artifact(_UNDONE), (Option("go", "Go on"), RESTART))


def _own_work(git: Git, writes: Sequence[Write], now: Snapshot) -> OwnWork:
    base, end = writes[0].before, now.tree if _is_undone(git, writes, now) else writes[-1].after
    touched = {path for each in writes for path in _paths(git, *each)}
    files = [f for f in diffs.changes(git, base, end) if touched & set(f.path.split(" → "))]
    resumed_at = (*(each.before for each in writes[1:]), now.tree)
    gaps = ((each.after, then) for each, then in zip(writes, resumed_at, strict=True))
    return OwnWork(files, any(left != then and _paths(git, left, then) for left, then in gaps))


def _is_undone(git: Git, writes: Sequence[Write], now: Snapshot) -> bool:
    """Whether the writes were undone: by moving the branch, or only the files once pushed."""
    last = writes[-1].after
    left, *earlier = git(
        "rev-parse", *(f"{commit}^{{tree}}" for commit in (last, *(w.before for w in writes)))
    ).split()
    return now.tree != left and (now.tree in earlier or not git.contains(now.head, last))


def _paths(git: Git, old: str, new: str) -> list[str]:
    return git.paths("diff-tree", "-r", "--name-only", "-z", old, new)

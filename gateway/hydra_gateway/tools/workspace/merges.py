"""Committing a worktree's state, and merging it with other lines of work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra_channels.escapes import block, code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace.git import Git, GitError, text_of
from hydra_gateway.tools.workspace.worktree import HYDRA_IDENTITY, Snapshot, Worktree

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Conflict:
    theirs: str
    files: list[str]


def commit_all(worktree: Worktree, message: str) -> str:
    """Commit what is not committed yet, and return the branch's tip."""
    with worktree.git() as git:
        now = worktree.snapshot()
        changed = _changed(git, now.head, now.tree)
        if not changed and not now.merging:
            return now.head
        _refuse_filtered(git, changed)
        if now.merging and (marked := _changed(git, now.head, now.tree, "-G^(<{7}|>{7}) ")):
            raise TurnError(
                f"Conflict markers remain in {named(marked)}. Have them resolved first."
            )
        commit = _commit(git, now, message)
        worktree.restore(Snapshot(commit, now.tree))
        return commit


def merge_into_worktree(worktree: Worktree, theirs: str, message: str) -> list[str]:
    """Merge a commit into the worktree. Returns the files that are left with conflict markers."""
    with worktree.git() as git:
        ours = commit_all(worktree, message)
        if git.contains(ours, theirs):
            return []
        tree, conflicts = _merged_tree(git, ours, theirs)
        merged = Snapshot(ours, tree, theirs)
        if git.contains(theirs, ours):
            merged = Snapshot(theirs, tree)
        elif not conflicts:
            merged = Snapshot(_commit(git, merged, f"Merge {theirs[:10]}"), tree)
        worktree.restore(merged)
        return conflicts


def merge_into_checkout(worktree: Worktree, tip: str) -> Conflict | bool:
    """Merge into the branch that the user has checked out. False if it has it all already."""
    git = worktree.checkout()
    git_directory = Path(git("rev-parse", "--absolute-git-dir"))
    if any((git_directory / name).exists() for name in _UNDER_WAY):
        raise TurnError("Your checkout is in the middle of a merge or rebase. Finish that first.")
    head = git("rev-parse", "HEAD")
    if git.contains(head, tip):
        return False
    result = tip
    if not git.contains(tip, head):
        tree, conflicts = _merged_tree(git, head, tip)
        if conflicts:
            return Conflict(head, conflicts)
        result = _commit(git, Snapshot(head, tree, tip), f"Merge branch '{worktree.branch}'")
    changed = _changed(git, head, result)
    _refuse_filtered(git, changed)
    _refuse_overwriting_ignored(git, changed)
    git.attempt("update-index", "-q", "--refresh")
    try:
        # Not `git merge`, which takes options and strategies from the configuration.
        git("read-tree", "-m", "-u", head, result)
    except GitError as error:
        raise TurnError(
            "Nothing was merged, because it would overwrite local work in your checkout. "
            f"Commit or stash that, then /merge again.\n{block(error.complaint[-800:])}"
        ) from None
    git("update-ref", "-m", f"merge {worktree.branch}", "HEAD", result, head)
    return True


def named(files: Sequence[str]) -> str:
    return ", ".join(map(code, files[:8])) + (f" and {len(files) - 8} more" if files[8:] else "")


def _merged_tree(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    done = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs
    )
    if done.returncode == 129:
        raise TurnError("Merging needs git 2.38 or newer.")
    if done.returncode > 1 or not done.stdout:
        raise GitError("merge-tree", text_of(done.stderr))
    tree, *conflicts = filter(None, text_of(done.stdout).split("\0"))
    return tree, conflicts


def _commit(git: Git, snapshot: Snapshot, message: str) -> str:
    identity = {} if git.maybe("var", "GIT_COMMITTER_IDENT") else HYDRA_IDENTITY
    message = message.replace("\0", "") + "\n"
    return git("commit-tree", snapshot.tree, *snapshot.parents, stdin=message, **identity)


def _changed(git: Git, old: str, new: str, *filters: str) -> list[str]:
    return git.paths("diff-tree", "-r", "--name-only", "--no-textconv", "-z", *filters, old, new)


def _refuse_filtered(git: Git, files: list[str]) -> None:
    """Raise if the files need a git filter.

    Hydra runs none, so it would store or check them out in the wrong form.
    """
    if files and any(driver.startswith("filter.") for driver in git.drivers):
        answers = git.paths("check-attr", "-z", "--stdin", "filter", stdin="\0".join(files))
        pairs = zip(answers[::3], answers[2::3], strict=True)
        if filtered := [file for file, name in pairs if f"filter.{name}" in git.drivers]:
            raise TurnError(
                f"{named(filtered)} must pass through a git filter, such as LFS, and Hydra runs "
                "none. Commit and merge this one with git itself."
            )


def _refuse_overwriting_ignored(git: Git, files: list[str]) -> None:
    """Raise if the merge would overwrite ignored files.

    Git treats them as expendable, though a `.env` is one.
    """
    if names := git.ignored(name for name in files if os.path.lexists(git.folder / name)):
        raise TurnError(
            f"Nothing was merged, because it would overwrite local work: {named(names)}, "
            "which git ignores in your checkout. Move that aside, then /merge again."
        )

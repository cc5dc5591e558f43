"""Committing a worktree's state, and merging it with other lines of work."""

import os
import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakValueDictionary

from hydra_channels.escapes import block, code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace import lfs, trees
from hydra_gateway.tools.workspace.commits import Committer
from hydra_gateway.tools.workspace.folders import is_real
from hydra_gateway.tools.workspace.git import Git, GitError, readable
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.submodule_commits import is_only_here, moved_links
from hydra_gateway.tools.workspace.submodules import users_copy
from hydra_gateway.tools.workspace.worktree import REBASE_FOLDERS, Snapshot, Worktree

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", *REBASE_FOLDERS)
_checkout_locks: WeakValueDictionary[Path, threading.RLock] = WeakValueDictionary()


def commit_all(worktree: Worktree, message: str) -> str:
    """Commit what is not committed yet, and return the branch's tip. Nothing is signed."""
    with worktree.git() as git:
        now = worktree.snapshot()
        if git.tree_of(now.head) == now.tree and not now.merging:
            return now.head
        refuse_unfit(worktree, now)
        commit = Committer(git).commit(now.tree, now.commits, message)
        worktree.restore(Snapshot(commit, now.tree))
        return commit


def refuse_unfit(worktree: Worktree, now: Snapshot) -> None:
    """Raise if the uncommitted changes cannot be committed as they are."""
    with worktree.git() as git:
        _refuse_filtered(git, list(trees.differences(git, now.head, now.tree)))
        left = read_state(worktree.state / "conflicts", {}).get(now.head)
        if now.merging or left:
            found = trees.differences(git, now.head, now.tree, "-G^(<{7}|>{7}) ")
            if marked := [name for name in found if now.merging or name in left]:
                raise TurnError(
                    f"Conflict markers remain in {named(marked)}. Have them resolved first."
                )


def half_done(worktree: Worktree, base: str, now: Snapshot) -> str:
    """The signs that the agent left a rebase or a conflict half way, in Markdown. Or nothing."""
    git, signs = worktree.checkout(), []
    homes = (worktree.git_directory, worktree.sandbox_git_directory)
    if any((home / name).exists() for home in homes for name in REBASE_FOLDERS):
        signs.append("A rebase has stopped half way, so some of its commits may be missing.")
    changed = trees.differences(git, base, now.tree, "-G^<{7} ")
    if marked := [
        name for name, each in changed.items() if _markers(git, each.new) > _markers(git, each.old)
    ]:
        signs.append(f"There are conflict markers in {named(marked)}.")
    return " ".join(signs)


def _markers(git: Git, file: trees.Entry) -> int:
    return len(re.findall("(?m)^<{7} ", git.maybe("cat-file", "blob", file.id) or ""))


def merge_into_worktree(worktree: Worktree, theirs: str, message: str) -> list[str]:
    """Merge a commit into the worktree. Returns the files that are left with conflict markers."""
    git = worktree.checkout()  # A merge looks into submodules, and the worktree's are the agent's.
    with worktree.git():
        ours = commit_all(worktree, message)
        if git.contains(ours, theirs):
            return []
        tree, conflicts = trees.merged(git, ours, theirs)
        merged = Snapshot(ours, tree, theirs)
        if git.contains(theirs, ours):
            merged = Snapshot(theirs, tree)
        elif not conflicts:
            commit = Committer(git).commit(tree, merged.commits, f"Merge {theirs[:10]}")
            merged = Snapshot(commit, tree)
        worktree.restore(merged)
        return conflicts


def move_worktree(worktree: Worktree, base: str, onto: str) -> list[str]:
    """Put the change since `base` on another commit, uncommitted. Returns its conflicts."""
    with worktree.git():
        now = worktree.snapshot()
        tree, conflicts = trees.applied(worktree.checkout(), base, now.tree, onto)
        worktree.keep(now, f"moved-{now.tree[:8]}")
        write_state(worktree.state / "conflicts", {onto: conflicts})
        worktree.restore(Snapshot(onto, tree))
        return conflicts


def merge_into_checkout(worktree: Worktree, tip: str, target: str, committer: Committer) -> bool:
    """Merge into `target`, which the user has checked out. False if it has it all already."""
    git = worktree.checkout()
    with _checkout_locks.setdefault(worktree.repository, threading.RLock()):
        git_directory = Path(git("rev-parse", "--absolute-git-dir"))
        if any((git_directory / name).exists() for name in _UNDER_WAY):
            raise TurnError(
                "Your checkout is in the middle of a merge or rebase. Finish that first."
            )
        head = git("rev-parse", "HEAD")
        if git.contains(head, tip):
            return False
        result, conflicts = tip, list[str]()
        if not git.contains(tip, head):
            tree, conflicts = trees.merged(git, head, tip)
            result = committer.commit(tree, (head, tip), f"Merge branch '{worktree.branch}'")
        if conflicts or git.branch() != target:
            raise TurnError("Nothing was merged: your checkout has just changed. /merge again.")
        with ExitStack() as undo:
            _move_checkout(worktree, git, head, result, undo)
            undo.pop_all()
        return True


def _move_checkout(worktree: Worktree, git: Git, old: str, new: str, undo: ExitStack) -> None:
    """Take a checkout and its submodules to another commit. `undo` takes them back."""
    for path, (was, wanted) in moved_links(git, old, new).items():
        users = users_copy(git.folder, path, worktree.environment)
        if not users or not users.commit_of(wanted.id):
            continue  # As after git's own merge, `git submodule update` fetches it.
        if (head := users("rev-parse", "HEAD")) == was.id:
            _move_checkout(worktree, users, head, wanted.id, undo)
        elif head != wanted.id and is_only_here(worktree, users, wanted.id):
            raise TurnError(
                f"Nothing was merged: your submodule {named([path])} is not at the commit that "
                "the project records. Commit that, or run `git submodule update`."
            )
    _change_files(git := lfs.with_lfs(git), old, new)
    undo.callback(git.attempt, "read-tree", "-m", "-u", new, old)
    detach = () if git.contains(new, old) else ("--no-deref",)  # No branch may lose a commit.
    git("update-ref", *detach, "-m", f"merge {worktree.branch}", "HEAD", new, old)
    undo.callback(git.attempt, "update-ref", "HEAD", old, new)


def _change_files(git: Git, old: str, new: str) -> None:
    changed = list(trees.differences(git, old, new))
    _refuse_filtered(git, changed)
    _refuse_overwriting_ignored(git, changed)
    git.attempt("update-index", "-q", "--refresh")
    try:
        # Not `git merge`, which takes options and strategies from the configuration.
        git("read-tree", "-m", "-u", old, new)
    except GitError as error:
        if not re.search("would be (overwritten|removed)|would lose|not uptodate", error.complaint):
            raise
        raise TurnError(
            "Nothing was merged, because it would overwrite local work in your checkout. "
            f"Commit or stash that, then /merge again.\n{block(error.complaint[-800:])}"
        ) from None


def named(files: Sequence[str]) -> str:
    more = f" and {len(files) - 8} more" if files[8:] else ""
    return ", ".join(code(readable(name)) for name in files[:8]) + more


def _refuse_filtered(git: Git, files: list[str]) -> None:
    """Without their filter, files would be stored or checked out in the wrong form."""
    if filtered := git.filtered(files):
        raise TurnError(
            f"{named(filtered)} must pass through a git filter, such as git-crypt's, which Hydra "
            "does not run. Commit and merge this one with git itself."
        )


def _refuse_overwriting_ignored(git: Git, files: list[str]) -> None:
    """Raise if the merge would overwrite ignored files.

    Git treats them as expendable, though a `.env` is one.
    """
    folders = {str(folder) for name in files for folder in Path(name).parents[:-1]}
    # A file or a link gives way to a new folder of its name, too.
    in_the_way = (n for n in folders if (git.folder / n).is_symlink() or (git.folder / n).is_file())
    there = (name for name in (*files, *sorted(in_the_way)) if os.path.lexists(git.folder / name))
    # Git stops at a path that leads through a link, and would leave the rest unanswered.
    root = git.folder.resolve()
    if names := git.ignored(name for name in there if is_real((root / name).parent)):
        raise TurnError(
            f"Nothing was merged, because it would overwrite local work: {named(names)}, "
            "which git ignores in your checkout. Move that aside, then /merge again."
        )

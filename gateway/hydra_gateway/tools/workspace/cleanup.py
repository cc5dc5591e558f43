"""Removing a worktree, once everything in it is proven to be somewhere else."""

import filecmp
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.folders import remove_folder
from hydra_gateway.tools.workspace.git import Git, GitError
from hydra_gateway.tools.workspace.ignored_files import REBUILT, ignored_in
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Worktree


def reason_to_keep(worktree: Worktree, pushed: str | None) -> str | None:
    """Why removing the worktree would lose work; None if it would not.

    `pushed` is a commit that a remote is known to have.
    """
    try:
        with worktree.git() as git:
            now = worktree.snapshot()
            staged = git.paths("diff-index", "--cached", "--name-only", "-z", now.head)
            unreadable = any(folder.untracked() for folder in worktree.folders(git).values())
            if now.tree != git.tree_of(now.head) or now.merging or staged or unreadable:
                return "it has uncommitted changes"
            elsewhere = ("--exclude=hydra[/-]*", "--branches", "--remotes", *filter(None, [pushed]))
            if git(
                "rev-list", "-1", now.head, f"refs/heads/{worktree.branch}", "--not", *elsewhere
            ):
                return "it has commits that are neither merged nor pushed"
            if _has_own_commits(worktree, now.head):
                return "the agent has a stash or another branch there"
            ignored = ignored_in(worktree)
            if precious := [name for name in ignored if not _is_replaceable(worktree, name)]:
                return f"it has ignored files, which no commit holds: {named(precious)}"
            submodules = {each.path: each for each in worktree.submodules(git).known()}
            for path in _repositories_in(worktree.directory):
                if path not in submodules or submodules[path].has_own_commits():
                    return f"it has a repository inside it, with its own history: {named([path])}"
    except (GitError, OSError):
        return "its state could not be read"
    return None


def _is_replaceable(worktree: Worktree, name: str) -> bool:
    """Whether tools make it again, or it is a copy of the checkout's file, as a `.env` may be."""
    if not REBUILT.isdisjoint(PurePath(name).parts):
        return True
    own, theirs = worktree.directory / name, worktree.repository / name
    if own.is_dir() and not own.is_symlink():
        return all(_is_replaceable(worktree, str(Path(name, each.name))) for each in own.iterdir())
    are_files = own.is_file() and not own.is_symlink() and theirs.is_file()
    return are_files and not theirs.samefile(own) and filecmp.cmp(own, theirs, shallow=False)


def _repositories_in(directory: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(directory):
        if ".git" in (*folders, *files) and Path(parent) != directory:
            yield str(Path(parent).relative_to(directory))
        folders[:] = [name for name in folders if name != ".git" and name not in REBUILT]


def _has_own_commits(worktree: Worktree, head: str) -> bool:
    """Whether the sandbox's git directory holds a stash or a branch that nothing else does."""
    if not (worktree.sandbox_git_directory / "HEAD").exists():
        return False
    private = {**worktree.environment, "GIT_DIR": str(worktree.sandbox_git_directory)}
    kept = worktree.checkout()("rev-parse", head, "--branches", "--remotes").split()
    own = ("rev-list", "-1", "--ignore-missing", "--branches", "refs/stash", "--stdin")
    return bool(Git(worktree.state, private)(*own, stdin="".join(f"^{each}\n" for each in kept)))


def remove(worktree: Worktree, waste: Path | None = None) -> None:
    """Remove the worktree, its branch and its checkpoints, whatever they hold.

    Not with `git worktree remove`, which trusts the worktree's `.git` file. Given `waste`, its
    files are only moved into that folder, for the caller to delete.
    """
    own = worktree.git_directory if worktree.is_attached else None
    if waste and not worktree.directory.is_symlink():
        with suppress(OSError):
            worktree.directory.rename(waste / "files")
    remove_folder(worktree.directory)
    if worktree.directory.exists():
        raise TurnError(f"{code(str(worktree.directory))} could not be removed.")
    with worktree.records_lock:
        if own:
            remove_folder(own)
        if (worktree.repository / ".git").exists():
            worktree.checkout().attempt("branch", "--delete", "--force", worktree.branch)
            delete_refs(worktree)
    for each in worktree.state.glob("*"):
        if each.name != "aside":
            remove_folder(each) if each.is_dir() else each.unlink()
    with suppress(OSError):
        worktree.state.rmdir()


def delete_refs(worktree: Worktree) -> None:
    """Delete its checkpoints' refs, so that git can drop what only they hold."""
    git = worktree.checkout()
    delete_all(git, git("for-each-ref", "--format=%(refname)", f"refs/{worktree.branch}/").split())


def delete_leftover_refs(git: Git, removed: Collection[str]) -> None:
    """Delete the checkpoints' refs of these sessions' branches, where the branch is gone too."""
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/hydra*/**").split()
    gone = tuple(f"refs/{name}/" for name in removed if f"refs/heads/{name}" not in refs)
    delete_all(git, [ref for ref in refs if ref.startswith(gone)])


def delete_all(git: Git, refs: Sequence[str]) -> None:
    if refs:
        git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))

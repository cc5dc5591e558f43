"""Removing a worktree, once everything in it is proven to be somewhere else."""

import shutil
from pathlib import PurePath

from hydra_gateway.tools.workspace.git import Git, GitError
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Worktree

# Ignored files are in no commit, so only those that tools make again count as expendable.
_REBUILT = frozenset((
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".venv",
    "venv", "node_modules", ".next", ".gradle", ".coverage", ".DS_Store",
))  # fmt: skip


def reason_to_keep(worktree: Worktree, pushed: str | None) -> str | None:
    """Why removing the worktree would lose work; None if it would not.

    `pushed` is a commit that a remote is known to have.
    """
    try:
        with worktree.git() as git:
            now = worktree.snapshot()
            everything = ("--ignored", "--untracked-files=normal", "--ignore-submodules=none")
            listing = ("status", "--porcelain", "-z", "--no-renames", *everything)
            status = git.paths(*listing, **worktree.without_child_git)
            ignored = [entry[3:] for entry in status if entry.startswith("!!")]
            committed = git("rev-parse", "HEAD^{tree}")
            if len(ignored) < len(status) or now.tree != committed or now.merging:
                return "it has uncommitted changes"
            elsewhere = ("--exclude=hydra[/-]*", "--branches", "--remotes", *filter(None, [pushed]))
            if git(
                "rev-list", "-1", now.head, f"refs/heads/{worktree.branch}", "--not", *elsewhere
            ):
                return "it has commits that are neither merged nor pushed"
            if _has_own_commits(worktree, now.head):
                return "the agent has a stash or another branch there"
            if precious := [name for name in ignored if _REBUILT.isdisjoint(PurePath(name).parts)]:
                return f"it has ignored files, which no commit holds: {named(precious)}"
            entries = git.paths("ls-files", "-z", "--stage")
            nested = (entry.partition("\t")[2] for entry in entries if entry.startswith("160000"))
            if any((worktree.directory / name / ".git").exists() for name in nested):
                return "it has a repository inside it"
    except (GitError, OSError):
        return "its state could not be read"
    return None


def _has_own_commits(worktree: Worktree, head: str) -> bool:
    """Whether the sandbox's git directory holds a stash or a branch that nothing else does."""
    if not (worktree.sandbox_git_directory / "HEAD").exists():
        return False
    private = {**worktree.environment, "GIT_DIR": str(worktree.sandbox_git_directory)}
    kept = worktree.checkout()("rev-parse", head, "--branches", "--remotes").split()
    own = ("rev-list", "-1", "--ignore-missing", "--branches", "refs/stash", "--stdin")
    return bool(Git(worktree.state, private)(*own, stdin="".join(f"^{each}\n" for each in kept)))


def remove(worktree: Worktree) -> None:
    """Remove the worktree. Call only after `reason_to_keep` has given none."""
    git = worktree.checkout()
    git("worktree", "remove", "--force", str(worktree.directory))
    git("branch", "--delete", "--force", worktree.branch)
    for name in ("created", "index", "index-source", "tree", "git-position"):
        (worktree.state / name).unlink(missing_ok=True)
    shutil.rmtree(worktree.sandbox_git_directory, ignore_errors=True)
    if not (worktree.state / "aside").exists():
        shutil.rmtree(worktree.state)

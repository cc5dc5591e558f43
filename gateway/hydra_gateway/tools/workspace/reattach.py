"""Joining a worktree and its repository again, after either has moved or been cloned afresh."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from hydra_gateway.tools.workspace.worktree import Worktree


def record_in(worktree: Worktree, common: Path) -> Path | None:
    """The worktree's git directory in this repository, if it is the one that made the worktree."""
    own = common / "worktrees" / worktree.git_directory.name
    noted = own / "gitdir"
    is_its_own = noted.is_file() and Path(noted.read_text()).parent.name == worktree.directory.name
    return own if is_its_own else None


def reattach(worktree: Worktree, starts: Iterable[str]) -> str | None:
    """No file in the worktree is changed, but for its `.git`.

    A fresh clone has none of its commits. Its branch then begins again at the first of `starts`
    that the clone has, which is returned.
    """
    git, start = worktree.checkout(), None
    common = git.common_directory()
    if not (own := record_in(worktree, common)):
        start = next(filter(None, map(git.commit_of, (*starts, "HEAD"))), "HEAD")
        names = (common / "worktrees" / f"{worktree.directory.name}{n or ''}" for n in count())
        (own := next(each for each in names if not each.exists())).mkdir(parents=True)
        (own / "commondir").write_text("../..\n")
        (own / "HEAD").write_text(f"ref: refs/heads/{worktree.branch}\n")
        if not git.commit_of(f"refs/heads/{worktree.branch}"):
            git("branch", "--no-track", worktree.branch, start)
        worktree.forget_objects()
    if os.path.lexists(pointer := worktree.directory / ".git"):
        worktree.set_aside([".git"]) if pointer.is_dir() else pointer.unlink()
    pointer.write_text(f"gitdir: {own}\n")
    (worktree.state / "created").write_text(str(own))
    if start:
        worktree.start_index()
    with worktree.git() as inside:
        for submodule in worktree.submodules(inside).known():
            submodule.relink()
    (own / "gitdir").write_text(f"{pointer.resolve()}\n")  # Last, as it marks the job done.
    return start

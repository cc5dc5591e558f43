"""Reading and rewriting git trees, with no checkout, index or ref of the user's touched. Blocks."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from hydra_gateway.tools.workspace.git import Git, GitError, text_of
from hydra_gateway.tools.workspace.trees import SUBMODULE, Entry, listed, with_entries

_MAIN_BRANCHES = ("main", "master", "trunk", "develop")


def entries(git: Git, tree: str) -> dict[str, Entry]:
    """A tree's files by path, without submodules."""
    return {path: each for path, each in listed(git, tree).items() if each.mode != SUBMODULE}


def tree_of(git: Git, files: Mapping[str, Entry]) -> str:
    return with_entries(git, git("mktree"), files)


def read(git: Git, entry: Entry) -> str:
    return text_of(git.attempt("cat-file", "blob", entry.id).stdout)


def written(git: Git, text: str, mode: str) -> Entry:
    return Entry(mode, git("hash-object", "-w", "--no-filters", "--stdin", stdin=text))


def holding(git: Git, tree: str, values: Iterable[str]) -> list[str]:
    """The text files that have any of these in them."""
    search = ("grep", "-I", "-l", "-z", "-F", "--no-textconv", "--no-color", "-f", "-", tree)
    found = text_of(git.attempt(*search, stdin="\n".join(values) + "\n").stdout)
    return [name.removeprefix(f"{tree}:") for name in found.split("\0")[:-1]]


def exists(git: Git, *names: str) -> bool:
    """Whether git still has these objects.

    Nothing refers to a reviewed tree, so it goes in time.
    """
    return all(git.maybe("cat-file", "-e", name) is not None for name in names if name)


def on_disk(git: Git) -> str:
    """The tree of a checkout's files: all that is not ignored, committed or not."""
    theirs = Path(git("rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory(prefix="hydra-index-") as folder:
        index = f"{folder}/index"
        if theirs.exists():  # It knows which files are unchanged, so that they are not read.
            shutil.copy2(theirs, index)
        added = git.attempt("add", "--all", "--ignore-errors", GIT_INDEX_FILE=index)
        if added.returncode > 1:  # 1 means that a path was unfit, such as an empty repository.
            raise GitError("add", text_of(added.stderr))
        return git("write-tree", GIT_INDEX_FILE=index)


def main_branch(git: Git) -> str | None:
    remote = git.maybe("symbolic-ref", "--short", "--quiet", "refs/remotes/origin/HEAD")
    names = (remote.removeprefix("origin/"), *_MAIN_BRANCHES) if remote else _MAIN_BRANCHES
    return next((name for name in names if _tips(git, name)), None)


def fork_point(git: Git, main: str, tip: str, *, is_main: bool) -> str | None:
    """Where a branch left main, local or remote, since either may be behind the other."""
    others = _tips(git, main, local=not is_main)
    return git.maybe("merge-base", tip, *others) if others else tip


def _tips(git: Git, branch: str, *, local: bool = True) -> list[str]:
    refs = (f"refs/remotes/origin/{branch}", *([f"refs/heads/{branch}"] if local else []))
    return [commit for ref in refs if (commit := git.commit_of(ref))]

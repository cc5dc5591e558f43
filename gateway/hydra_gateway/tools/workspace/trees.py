"""Comparing, editing and merging git trees, without touching any folder."""

import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace.git import Git, GitError, text_of

SUBMODULE, FOLDER = "160000", "040000"
HYDRA_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Hydra"), ("EMAIL", "hydra@localhost"))
}


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"


class Difference(NamedTuple):
    old: Entry
    new: Entry


def differences(git: Git, old: str, new: str, *filters: str) -> dict[str, Difference]:
    """By path, between two trees or commits."""
    if old == new:
        return {}
    options = ("-r", "-z", "--no-renames", "--no-textconv", "--ignore-submodules=none")
    return dict(raw_differences(git.paths("diff-tree", *options, *filters, old, new)))


def raw_differences(fields: list[str]) -> list[tuple[str, Difference]]:
    found = []
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = details.lstrip("\n:").split()
        found.append((path, Difference(Entry(old_mode, old), Entry(new_mode, new))))
    return found


def listed(git: Git, tree: str, *options: str) -> dict[str, Entry]:
    rows = (row.partition("\t") for row in git.paths("ls-tree", "-r", "-z", *options, tree))
    return {path: Entry(*details.split()[::2]) for details, _, path in rows}


def set_entries(git: Git, index: str, entries: Mapping[str, Entry]) -> None:
    """Put files, or whole folders, into an index. An entry that does not exist removes one."""
    rows = []
    for path, entry in entries.items():
        rows.append(f"0 {entry.id}\t{path}\0")
        if entry.mode == FOLDER:
            inside = listed(git, entry.id).items()
            rows += (f"{each.mode} {each.id}\t{path}/{name}\0" for name, each in inside)
        elif entry.exists:
            rows.append(f"{entry.mode} {entry.id}\t{path}\0")
    git("update-index", "-z", "--index-info", stdin="".join(rows), GIT_INDEX_FILE=index)


def with_entries(git: Git, tree: str, entries: Mapping[str, Entry]) -> str:
    if not entries:
        return tree
    with tempfile.TemporaryDirectory(prefix="hydra-tree-") as folder:
        git("read-tree", tree, GIT_INDEX_FILE=(index := f"{folder}/index"))
        set_entries(git, index, entries)
        return git("write-tree", GIT_INDEX_FILE=index)


def merged(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The tree that merging two commits gives, and the files that conflict in it."""
    done = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs
    )
    if done.returncode == 129:
        raise TurnError("Merging needs git 2.38 or newer.")
    if done.returncode > 1 or not done.stdout:
        raise GitError("merge-tree", text_of(done.stderr))
    tree, *conflicts = filter(None, text_of(done.stdout).split("\0"))
    return tree, conflicts


def applied(git: Git, base: str, tree: str, onto: str) -> tuple[str, list[str]]:
    """Like `merged`, for the change from `base` to `tree` alone, whatever the histories are."""
    ours, theirs = (
        git("commit-tree", f"{each}^{{tree}}", "-p", base, "-m", "Side", **HYDRA_IDENTITY)
        for each in (tree, onto)
    )
    return merged(git, ours, theirs)

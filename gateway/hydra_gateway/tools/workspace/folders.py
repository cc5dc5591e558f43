"""Taking all of a folder's files into an index, those in nested repositories too."""

import os
from collections.abc import Callable
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.git import Git, GitError, text_of
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.trees import SUBMODULE, Entry

_LINK_MODE = int(SUBMODULE, 8).to_bytes(4)
"""An index without these bytes has no link to a commit, and git need not be asked."""


@frozen
class Folder:
    """A worktree, or a submodule's folder in one, with an index that is Hydra's own."""

    git: Git
    index: Path

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        return self.git(*arguments, stdin=stdin, GIT_INDEX_FILE=str(self.index))

    def untracked(self, *options: str) -> list[str]:
        listing = ("ls-files", "-z", "--others", "--exclude-standard", *options)
        return self(*listing).split("\0")[:-1]

    def watch_every_file(self) -> None:
        """Clear the marks with which git passes over a file's edits. Absent files keep theirs."""
        rows = self("ls-files", "-v", "-z").split("\0")[:-1]
        assumed = [row[2:] for row in rows if row[0].islower()]
        skipped = [r[2:] for r in rows if r[0] in "Ss" and os.path.lexists(self.git.folder / r[2:])]
        for flag, names in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if names:
                self("update-index", flag, "-z", "--stdin", stdin="\0".join(names))

    def capture(self, reset_index: Callable[[], object]) -> tuple[str, dict[str, str]]:
        """The tree of all that is not ignored, and the commit of each submodule in it."""
        self.index.with_name(f"{self.index.name}.lock").unlink(missing_ok=True)
        if (last := read_state(self._captured)) and not self.git.has_object(last[1]):
            # Git's garbage collection does not know this index, and has dropped what it held.
            reset_index()
            self._captured.unlink()
        earlier = signature(self.index) if self.index.exists() else ""
        added, is_whole = self._add_all()
        unchanged_since = earlier if is_whole and not added else ""
        if b".gitignore'" in added:
            # An earlier capture may have taken in what is ignored now, such as a `.env`.
            reset_index()
            _, is_whole = self._add_all()
        opened: set[str] = set()
        while True:
            tree, links, declared = self._tree("" if opened else unchanged_since)
            nested = {
                p for p in links if p not in declared and any(self.git.folder.joinpath(p).glob("*"))
            }
            if not is_whole:  # Git refuses a repository that has no commit.
                nested |= {path[:-1] for path in self.untracked() if path.endswith("/")}
            if not (nested := nested - opened):
                return tree, {path: links[path] for path in links if path in declared}
            # Git treats a repository as a plain folder once the index has a file in it.
            opened |= nested
            empty = Entry("100644", self.git("hash-object", "-w", "--stdin"))
            entries = {path: empty._replace(mode="000000") for path in nested}
            entries |= {f"{path}/.hydra-placeholder": empty for path in nested}
            trees.set_entries(self.git, str(self.index), entries)
            _, is_whole = self._add_all()

    def check_out(self, old: str, new: str) -> None:
        """Go from the tree that was just captured to another."""
        changed = trees.differences(self.git, old, new)
        # A checkpoint of release 0.2 has only a link where a nested repository's files were.
        links = [path for path, each in changed.items() if each.new.mode == SUBMODULE]
        if undeclared := links and set(links) - declared_in(self.git, new):
            folders = trees.listed(self.git, old, "-d")
            new = trees.with_entries(
                self.git, new, {path: folders[path] for path in undeclared & folders.keys()}
            )
        self("read-tree", "--reset", "-u", new)
        # What the new tree lacks only because it ignores it must stay.
        gone = (path for path, each in changed.items() if not each.new.exists)
        if kept := self.git.ignored(gone, "--no-index"):
            spare = Folder(self.git, self.index.with_name("spare-index"))
            spare("read-tree", old)
            spare("checkout-index", "-z", "--stdin", stdin="\0".join(kept))
            spare.index.unlink()

    @property
    def _captured(self) -> Path:
        return self.index.with_name("captured")

    def _add_all(self) -> tuple[bytes, bool]:
        adding = ("add", "--all", "--verbose", "--ignore-errors")
        done = self.git.attempt(*adding, GIT_INDEX_FILE=str(self.index))
        if done.returncode > 1:  # It gives up at a submodule whose `.git` leads nowhere.
            links = "\0".join(links_in(self.git, self("write-tree")))
            self("update-index", "--assume-unchanged", "-z", "--stdin", stdin=links)
            done = self.git.attempt(*adding, GIT_INDEX_FILE=str(self.index))
        if done.returncode > 1:  # 1 means that a path was unfit.
            raise GitError("add", text_of(done.stderr))
        return done.stdout, not done.returncode

    def _tree(self, unchanged_since: str) -> tuple[str, dict[str, str], list[str]]:
        """With its links to commits, and the paths that are declared to be submodules.

        An index that has not been written since still gives the same. So does one in which git has
        only refreshed the files' times, since it had the signature `unchanged_since`.
        """
        seen, tree, links, declared = read_state(self._captured, ("", "", {}, []))
        if seen != signature(self.index):
            is_same = tree and seen == unchanged_since
            if not is_same and tree != (tree := self("write-tree")):
                links = links_in(self.git, tree) if _LINK_MODE in self.index.read_bytes() else {}
                declared = sorted(declared_in(self.git, tree)) if links else []
            write_state(self._captured, (signature(self.index), tree, links, declared))
        return tree, links, declared


def links_in(git: Git, tree: str) -> dict[str, str]:
    entries = trees.listed(git, tree, "-d").items()
    return {path: entry.id for path, entry in entries if entry.mode == SUBMODULE}


def declared_in(git: Git, tree: str) -> set[str]:
    source = ("--no-includes", "--blob", f"{tree}:.gitmodules")
    found = git.maybe("config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$") or ""
    return {each.partition("\n")[2].rstrip("/") for each in found.split("\0")[:-1]}


def is_real(path: Path) -> bool:
    """Whether no link leads to it. An agent can put one anywhere in a worktree."""
    return Path(os.path.realpath(path)) == path


def has_files(folder: Path) -> bool:
    return folder.is_dir() and is_real(folder) and any(e.name != ".git" for e in folder.iterdir())


def signature(index: Path) -> str:
    """With the hash of its contents with which an index ends."""
    with index.open("rb") as file:
        now = os.fstat(file.fileno())
        file.seek(-20, os.SEEK_END)
        return f"{now.st_ino} {now.st_mtime_ns} {now.st_size} {file.read().hex()}"

"""A worktree's submodules: checked out from the user's own copies, and part of every snapshot.

A submodule's files are kept among the project's objects, under a ref named after its commit. Where
they have been edited, a snapshot links to a stand-in commit of them, which never leaves as it is.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.folders import Folder, declared_in, has_files, is_real, links_in
from hydra_gateway.tools.workspace.git import Git, GitError
from hydra_gateway.tools.workspace.nested_repository import NestedRepository
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.trees import FOLDER, HYDRA_IDENTITY, SUBMODULE, Entry

_EDITS_ON = "Edits in a submodule, on "
_ALWAYS_THE_SAME = HYDRA_IDENTITY | dict.fromkeys(
    ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z"
)


def files_of(git: Git, commit: str) -> str | None:
    """The tree of a submodule's commit, if a worktree has had it."""
    patterns = (f"refs/hydra{each}*/submodules/{commit}" for each in "/-")
    found = git("for-each-ref", "--count=1", "--format=%(objectname)", *patterns)
    return git.tree_of(found) if found else None


def edited_from(git: Git, commit: str) -> str | None:
    """For a stand-in commit, the real one that was edited."""
    text = git.maybe("cat-file", "commit", commit) or ""
    return found[1] if (found := re.search(rf"\n\n{_EDITS_ON}([0-9a-f]+)$", text)) else None


def opened(git: Git, old: str, new: str) -> tuple[str, str]:
    """Both trees with folders in place of the submodules that differ, for showing the files."""
    olds, news = {}, {}
    for path, sides in trees.differences(git, old, new).items():
        if SUBMODULE in (sides.old.mode, sides.new.mode):
            files = [files_of(git, each.id) if each.mode == SUBMODULE else None for each in sides]
            if files[0] != files[1] and (all(files) or any(edited_from(git, e.id) for e in sides)):
                pair = opened(git, *(each or git("mktree") for each in files))
                olds[path], news[path] = (Entry(FOLDER, each) for each in pair)
    return trees.with_entries(git, old, olds), trees.with_entries(git, new, news)


def users_copy(checkout: Path, path: str, environment: Mapping[str, str]) -> Git | None:
    """Git in a submodule of the user's checkout, if they have it checked out.

    The agent can name any path, so a repository that merely lies there is not one.
    """
    if not (checkout / path / ".git").exists():
        return None
    git = Git(checkout, {**environment, "GIT_WORK_TREE": str(checkout)})
    for link in links_in(git, "HEAD"):
        if link == path:
            return Git(checkout / path, {**environment, "GIT_WORK_TREE": str(checkout / path)})
        if path.startswith(f"{link}/"):
            return users_copy(checkout / link, path.removeprefix(f"{link}/"), environment)
    return None


@frozen
class Submodules:
    """Those of one worktree. Use it inside `Worktree.git()`."""

    git: Git
    state: Path
    refs: str
    repository: Path
    environment: Mapping[str, str]
    git_directories: tuple[Path, ...]
    """Where `git submodule` keeps its clones, outside the sandbox and inside."""

    def capture(self, tree: str, links: Mapping[str, str], prefix: str = "") -> str:
        """The tree, with each submodule's link as its folder now is."""
        now = {path: Submodule(self, prefix + path).capture(link) for path, link in links.items()}
        moved = {path: Entry(SUBMODULE, now[path]) for path in now if now[path] != links[path]}
        return trees.with_entries(self.git, tree, moved)

    def check_out(self, folder: Folder, old: str, new: str, prefix: str = "") -> None:
        """Take a folder and its submodules from the tree that was just captured to another."""
        changed = trees.differences(self.git, old, new).items()
        for path, (was, wanted) in changed:
            if was.mode == SUBMODULE != wanted.mode:
                Submodule(self, prefix + path).empty(was.id)
        folder.check_out(old, new)
        links = {path: each for path, each in changed if each.new.mode == SUBMODULE}
        for path in links.keys() & declared_in(self.git, new) if links else ():
            was, wanted = links[path]
            submodule = Submodule(self, prefix + path)
            submodule.check_out(was.id if was.mode == SUBMODULE else None, wanted.id)

    def fill(self, tree: str) -> None:
        """Check them out in a new worktree."""
        if declared := declared_in(self.git, tree):
            for path, commit in links_in(self.git, tree).items():
                if path in declared:
                    Submodule(self, path).check_out(None, commit)

    def known(self) -> Iterator["Submodule"]:
        for file in self.state.glob("*/record"):
            submodule = Submodule(self, read_state(file)["path"])
            if submodule.place.is_dir() and is_real(submodule.place):
                yield submodule


class Submodule:
    def __init__(self, family: Submodules, path: str) -> None:
        self._family, self._git, self.path = family, family.git, path
        self.place = family.git.folder.resolve() / path
        self._state = family.state / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        self._record = read_state(self._state / "record", {})
        """`commit` is what the folder is based on, `tree` that commit's files if they could be
        had, and `seen` the link that git itself last reported."""

    @cached_property
    def _users(self) -> Git | None:
        return users_copy(self._family.repository, self.path, self._family.environment)

    @cached_property
    def folder(self) -> Folder:
        git = self._git.at(self.place, {}, GIT_WORK_TREE=str(self.place))
        return Folder(git, self._state / "index")

    @cached_property
    def borrowed(self) -> Path | None:
        """The objects of the user's own copy."""
        return (self._users.common_directory() / "objects").resolve() if self._users else None

    @property
    def is_checked_out(self) -> bool:
        return bool(self._record.get("tree"))

    def capture(self, link: str) -> str:
        record = self._record
        if not has_files(self.place) and not (record.get("tree") and self._nested()):
            if self.is_checked_out:
                self._base_on(record["commit"], None)
            return str(record.get("commit", link))
        if not record or (not self.is_checked_out and self._nested()):
            self._base_on(link, self._files(link))
            if self.is_checked_out and not os.path.lexists(self.place / ".git"):
                self.folder("checkout-index", "--all", "--quiet")  # Round what the agent wrote.
        elif link not in (record["commit"], record["seen"]):
            if self._is_upstream(link) and (tree := self._files(link)):
                self._base_on(link, tree)
            self._note(seen=link)
        tree = self._family.capture(*self.folder.capture(self._reset_index), f"{self.path}/")
        if tree == (record["tree"] or self._git("mktree")):
            return str(record["commit"])
        message = _EDITS_ON + record["commit"]
        edited = self._git("commit-tree", tree, "-m", message, **_ALWAYS_THE_SAME)
        self._git("update-ref", f"{self._family.refs}/{edited}", edited)
        return edited

    def check_out(self, old: str | None, new: str) -> None:
        """`old` is what was just captured."""
        if not self.place.is_dir() or not is_real(self.place):
            return
        edited = edited_from(self._git, new)
        commit, nothing = edited or new, self._git("mktree")
        was = (files_of(self._git, old) if old and has_files(self.place) else None) or nothing
        if is_new := commit != self._record.get("commit") or not self.is_checked_out:
            self._note(commit=commit, tree=self._files(commit), seen=self._record.get("seen"))
        wanted = self._git.tree_of(new) if edited else self._record["tree"] or nothing
        self._family.check_out(self.folder, was, wanted, f"{self.path}/")
        if is_new and self.is_checked_out:
            self._update_own_git(commit)

    def empty(self, old: str) -> None:
        if self._record and has_files(self.place) and (was := files_of(self._git, old)):
            self._family.check_out(self.folder, was, self._git("mktree"), f"{self.path}/")
        (self._state / "record").unlink(missing_ok=True)

    def has_own_commits(self) -> bool:
        """Whether its git directory may hold a commit that is nowhere else."""
        nested = self._nested()
        return not nested or not self._is_upstream(*nested.tips(upstream=False))

    def relink(self) -> None:
        """After the user's copy has moved."""
        nested = self._nested()
        if self.borrowed and nested and (nested.directory / "objects/info/alternates").exists():
            nested.write("objects/info/alternates", bytes(self.borrowed))

    def _base_on(self, commit: str, tree: str | None) -> None:
        self._note(commit=commit, tree=tree, seen=commit)
        self._reset_index()

    def _reset_index(self) -> None:
        self.folder("read-tree", self._record["tree"] or "--empty")

    def _note(self, **changes: str | None) -> None:
        self._record.update(changes, path=self.path)
        write_state(self._state / "record", self._record)

    def _nested(self) -> NestedRepository | None:
        places = (self._git.folder.resolve(), *self._family.git_directories)
        return NestedRepository.of(self.place, places)

    def _is_upstream(self, *commits: str) -> bool:
        """Whether these came from its remote or from the user, rather than from the agent."""
        others = [c for c in commits if not (self._users and self._users.commit_of(c))]
        if not others:
            return True
        if not (nested := self._nested()) or not (git := nested.objects(self._git, self.borrowed)):
            return False
        theirs = (self._record["commit"], *nested.tips(upstream=True))
        asked = "".join(f"{line}\n" for line in (*others, *(f"^{each}" for each in theirs)))
        done = git.attempt("rev-list", "-1", "--stdin", stdin=asked)
        return not done.returncode and not done.stdout

    def _files(self, commit: str) -> str | None:
        """Get a commit's tree from wherever it can be had here. Nothing is downloaded."""
        if not (tree := files_of(self._git, commit)):
            source = self._users
            if not (source and source.commit_of(commit)):
                nested = self._nested()
                source = nested.objects(self._git, self.borrowed) if nested else None
            if not (source and source.commit_of(commit)):
                return None
            try:
                source.send_objects(tree := source.tree_of(commit), self._git)
            except GitError:
                return None
        self._git("update-ref", f"{self._family.refs}/{commit}", tree)
        return tree

    def _update_own_git(self, commit: str) -> None:
        """Give the folder a git directory at this commit, for the agent and the project's tools."""
        if self._users and not os.path.lexists(self.place / ".git"):
            new, users = NestedRepository(self.place / ".git"), self._users
            (new.directory / "refs").mkdir(parents=True)
            new.write("objects/info/alternates", bytes(self.borrowed or Path()))
            shape = "--format=%(objectname) %(refname)"
            if refs := users("for-each-ref", shape, "refs/remotes", "refs/tags"):
                new.write("packed-refs", os.fsencode(f"{refs}\n"))
            if (shallow := users.common_directory() / "shallow").exists():
                new.write("shallow", shallow.read_bytes())
            if url := users.maybe("config", "remote.origin.url"):
                origin = ("config", "--file", str(new.directory / "config"))
                self._git(*origin, "remote.origin.url", re.sub(r"://[^/]*@", "://", url))
                self._git(*origin, "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        if nested := self._nested():
            nested.write("HEAD", f"{commit}\n".encode())
            nested.write("index", self.folder.index.read_bytes())

"""A repository's files, as committed or as they are on disk. It writes nothing, even to git."""

import codecs
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.object_reader import ObjectReader, ObjectTooLarge
from hydra_gateway.tools.workspace.worktree import Worktree

LARGEST = 2**20
MOST_FILES = 200_000
_LINK, _SUBMODULE = "120000", "160000"
_NOT_THE_PROJECTS = {".git", "node_modules", ".venv", "venv", "__pycache__", ".tox"}


class Unreadable(str):
    """In place of a file's text: why there is none."""


TOO_LARGE = Unreadable("over 1 MB")
BINARY = Unreadable("binary")
LINK = Unreadable("a symbolic link")
MISSING = Unreadable("not a readable file of this project")


@dataclass
class Files:
    folder: Path
    git: Git | None
    objects: ObjectReader | None
    blobs: dict[str, str] = field(default_factory=dict)
    """Each path's blob hash."""
    links: set[str] = field(default_factory=set)
    on_disk: set[str] = field(default_factory=set)
    """Those whose contents git may not have."""

    def text(self, path: str) -> str:
        """A file's text; empty if there is none."""
        text = next(self.texts([path]))[1]
        return "" if isinstance(text, Unreadable) else text

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each path with its text or an `Unreadable`."""
        for path in paths:
            if path not in self.blobs:
                yield path, MISSING
            elif path in self.links:
                yield path, LINK
            elif path in self.on_disk:
                yield path, read_text(self.folder, path)
            else:
                yield path, self._from_git(path)

    def target(self, link: str) -> str:
        if link in self.on_disk or not self.git:
            return str((self.folder / link).readlink())
        return self.git("cat-file", "blob", self.blobs[link])

    def differing(self, other: "Files") -> list[str]:
        return sorted({path for path, _ in self.blobs.items() ^ other.blobs.items()})

    def moved_on(self, old: str, new: str) -> "Files":
        """The files in `new`, if these are those in `old`. Only changed folders are read."""
        assert self.objects
        files = replace(self, blobs=dict(self.blobs), links=set(self.links))
        for path, entry in self.objects.changes(old, new):
            files.links.discard(path)
            if not entry or entry.mode == _SUBMODULE:
                files.blobs.pop(path, None)
            if entry:
                files._note(path, *entry)
        if files.blobs.keys() != self.blobs.keys():  # In git's order, which can settle a tie.
            files.blobs = {path: files.blobs[path] for path in sorted(files.blobs, key=os.fsencode)}
        return files

    def _from_git(self, path: str) -> str:
        assert self.objects
        try:
            found = self.objects.read(self.blobs[path], LARGEST)
        except ObjectTooLarge:
            return TOO_LARGE
        return _decode(found[1]) if found else MISSING

    def _note(self, path: str, mode: str, blob: str) -> None:
        if mode != _SUBMODULE:
            self.blobs[path] = blob
        if mode == _LINK:
            self.links.add(path)

    def _look_at(self, path: str) -> None:
        self.blobs.pop(path, None)
        self.links.discard(path)
        file = self.folder / path
        try:
            status = file.lstat()
            if not file.parent.resolve().is_relative_to(self.folder):
                return
            if stat.S_ISLNK(status.st_mode):
                self._note(path, _LINK, _blob_hash(os.fsencode(file.readlink())))
            elif stat.S_ISREG(status.st_mode) and status.st_size > LARGEST:
                self.blobs[path] = f"{status.st_size}-{status.st_mtime_ns}"
            elif stat.S_ISREG(status.st_mode):
                self.blobs[path] = _blob_hash(file.read_bytes())
        except (OSError, RuntimeError):
            return
        self.on_disk.add(path)


class Repository:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        if not folder.is_dir():
            raise TurnError(f"The folder {code(str(folder))} is not there any more.")
        self.folder, self.git = folder.resolve(), None
        if (worktree := Worktree(folder, folder, "", environment)).exists:
            with worktree.git() as git:  # Which does not trust the `.git` file.
                self.git = git
        elif (folder / ".git").exists():
            self.git = Git(self.folder, {**environment, "GIT_WORK_TREE": str(self.folder)})
        self._objects = ObjectReader(self.git) if self.git else None

    def at(self, revision: str | None) -> Files:
        """The files in a commit or a tree. None is whatever is on disk and not ignored."""
        files = Files(self.folder, self.git, self._objects)
        if revision is not None:
            self._list_tree(files, revision)
        elif self.git:
            for row in self.git.paths("ls-files", "-z", "--stage"):
                details, _, path = row.partition("\t")
                files._note(path, details[:6], details[7:-2])
            loose = self.git.paths("ls-files", "-z", "--modified", "--others", "--exclude-standard")
            for path in _bounded(loose):
                files._look_at(path)
        else:
            for path in _bounded(_walk(self.folder)):
                files._look_at(path)
        return files

    def _list_tree(self, files: Files, revision: str) -> None:
        if not self.git:
            raise TurnError("This is not a git repository, so there is nothing to compare with.")
        listed = self.git.maybe("ls-tree", "-r", "-z", "--end-of-options", revision)
        if listed is None:
            raise TurnError(f"This repository has no commit {code(revision[:60])} to compare with.")
        for row in listed.split("\0")[:-1]:
            details, _, path = row.partition("\t")
            files._note(path, details[:6], details.rpartition(" ")[2])


def read_text(folder: Path, path: str) -> str:
    """The text of a file on disk, ignored or not, provided that it really is inside the folder."""
    try:
        file = (folder / path).resolve()
        if not file.is_relative_to(folder) or not file.is_file():
            return LINK if (folder / path).is_symlink() else MISSING
        return TOO_LARGE if file.stat().st_size > LARGEST else _decode(file.read_bytes())
    except (OSError, RuntimeError, ValueError):
        return MISSING


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    elif b"\0" in data[:8000]:
        return BINARY
    else:
        text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def _blob_hash(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECTS]
        yield from (str(Path(parent, name).relative_to(folder)) for name in names)


def _bounded(paths: Iterable[str]) -> Iterator[str]:
    for count, path in enumerate(paths):
        if count == MOST_FILES:
            raise TurnError(
                f"There are over {MOST_FILES:,} uncommitted files. Add what is generated to "
                "`.gitignore`, or commit them."
            )
        yield path

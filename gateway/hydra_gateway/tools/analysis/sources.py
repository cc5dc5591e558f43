"""A repository's files, as committed or as they are on disk. It writes nothing, even to git."""

import codecs
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.worktree import Worktree

LARGEST = 2**20
MOST_FILES = 200_000
_BATCH_BYTES = 16 * 2**20
_TEXTS_KEPT = 16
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
    blobs: dict[str, str] = field(default_factory=dict)
    """Each path's blob hash."""
    links: set[str] = field(default_factory=set)
    on_disk: set[str] = field(default_factory=set)
    """Those whose contents git may not have."""
    _read: dict[str, str] = field(default_factory=dict)
    """The first few texts, since a change's files are asked for several times."""

    def text(self, path: str) -> str:
        """A file's text; empty if there is none."""
        text = next(self.texts([path]))[1]
        return "" if isinstance(text, Unreadable) else text

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each path with its text or an `Unreadable`, in no particular order."""
        stored = []
        for path in paths:
            if path not in self.blobs:
                yield path, MISSING
            elif path in self.links:
                yield path, LINK
            elif path in self.on_disk:
                yield path, read_text(self.folder, path)
            elif path in self._read:
                yield path, self._read[path]
            else:
                stored.append(path)
        for path, text in self._from_git(stored) if stored else ():
            if len(self._read) < _TEXTS_KEPT:
                self._read[path] = text
            yield path, text

    def target(self, link: str) -> str:
        if link in self.on_disk or not self.git:
            return str((self.folder / link).readlink())
        return self.git("cat-file", "blob", self.blobs[link])

    def differing(self, other: "Files") -> list[str]:
        return sorted({path for path, _ in self.blobs.items() ^ other.blobs.items()})

    def _from_git(self, paths: list[str]) -> Iterator[tuple[str, str]]:
        assert self.git
        asked = "".join(f"{self.blobs[path]}\n" for path in paths)
        sizes = self.git("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked)
        batch, total = [], 0
        for path, size in zip(paths, sizes.split("\n"), strict=True):
            if not size.isdecimal() or int(size) > LARGEST:
                yield path, TOO_LARGE if size.isdecimal() else MISSING
                continue
            batch.append((path, int(size)))
            if (total := total + int(size)) > _BATCH_BYTES:
                yield from self._batch(self.git, batch)
                batch, total = [], 0
        if batch:
            yield from self._batch(self.git, batch)

    def _batch(self, git: Git, batch: list[tuple[str, int]]) -> Iterator[tuple[str, str]]:
        asked = "".join(f"{self.blobs[path]}\n" for path, _ in batch)
        output, end = git.attempt("cat-file", "--buffer", "--batch", stdin=asked).stdout, -1
        for path, size in batch:
            start = output.index(b"\n", end + 1) + 1
            end = start + size
            yield path, _decode(output[start:end])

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

    def at(self, revision: str | None) -> Files:
        """The files in a commit or a tree. None is whatever is on disk and not ignored."""
        files = Files(self.folder, self.git)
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

"""Reading git's objects through one process, since starting git costs more than a small read."""

import re
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from subprocess import Popen
from typing import IO

from hydra_gateway.tools.workspace.git import Git, GitError, text_of
from hydra_gateway.tools.workspace.trees import FOLDER, Entry

_LARGEST_TREE = 2**30
_Row = tuple[bytes, bytes, bytes]
"""A mode, a name and an id, as a tree stores them."""


class ObjectTooLarge(Exception):
    pass


class ObjectReader:
    """Its process lasts as long as it does. It blocks, and has no deadline of its own."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._process: Popen[bytes] | None = None

    def read(self, name: str, most: int) -> tuple[str, bytes] | None:
        """An object's id and contents, or None if it is missing. Raises ObjectTooLarge."""
        if self._process:
            with suppress(GitError):
                if found := self._ask(self._process, name, most):
                    return found
            self._stop()  # The repository may have been replaced since it started.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = self._git.start("cat-file", "--batch", stderr=self._errors)
        self._end = weakref.finalize(self, _end, self._process, self._errors)
        return self._ask(self._process, name, most)

    def changes(self, old: str | None, new: str | None) -> Iterator[tuple[str, Entry | None]]:
        """The files that differ between two trees or commits, each as it is in the new one."""
        folders = [("", old, new)]
        while folders:
            prefix, old, new = folders.pop()
            then, now_there = self._rows(old), self._rows(new)
            before, after = _entries(then - now_there), _entries(now_there - then)
            for name in before.keys() | after.keys():
                sides = before.get(name), after.get(name)
                was, now = (each.id if each and each.mode == FOLDER else None for each in sides)
                if was or now:
                    folders.append((f"{prefix}{name}/", was, now))
                if (sides[0] and not was) or (sides[1] and not now):
                    yield prefix + name, None if now else sides[1]

    def _rows(self, tree: str | None) -> set[_Row]:
        if not tree:
            return set()
        if not (found := self.read(f"{tree}^{{tree}}", _LARGEST_TREE)):
            raise GitError("cat-file", f"There is no tree {tree}.")
        tree_id, data = found
        return set(re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree_id) // 2), data))

    def _ask(self, process: Popen[bytes], name: str, most: int) -> tuple[str, bytes] | None:
        assert process.stdin and process.stdout
        with suppress(OSError):  # It has ended, which the read shows.
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
        match text_of(process.stdout.readline()).split():
            case [_, "missing"]:
                return None
            case [_, _, size] if int(size) > most:
                self._stop()  # That is quicker than reading past it.
                raise ObjectTooLarge
            case [found, _, size] if len(data := process.stdout.read(int(size) + 1)) > int(size):
                return found, data[:-1]
        self._errors.seek(0)
        raise GitError("cat-file", text_of(self._errors.read()))

    def _stop(self) -> None:
        self._process = None
        self._end()


def _entries(rows: set[_Row]) -> dict[str, Entry]:
    return {text_of(name): Entry(f"{int(mode):06}", raw.hex()) for mode, name, raw in rows}


def _end(process: Popen[bytes], errors: IO[bytes]) -> None:
    process.kill()
    process.communicate()
    errors.close()

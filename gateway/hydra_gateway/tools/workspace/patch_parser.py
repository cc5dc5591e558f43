"""A patch from git, read into files, hunks and numbered lines."""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")
_MODES = {"100755": "executable", "100644": "not executable"}


class Line(NamedTuple):
    sign: str
    """A space, "+" or "-"."""
    number: int
    """In the old file if it was removed, else in the new."""
    text: str
    """With its line ending, if it has one."""


@dataclass
class Hunk:
    context: str
    """The function that it is in, by git's guess."""
    lines: list[Line] = field(default_factory=list)


@dataclass
class PatchedFile:
    path: str
    notes: list[str] = field(default_factory=list)
    """What happened to it besides its lines, such as "new"."""
    blobs: dict[str, str] = field(default_factory=dict)
    """Git's ids for its contents: the old under "-", and the new under "+"."""
    hunks: list[Hunk] = field(default_factory=list)

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk.lines)


def parse_patch(patch: str) -> list[PatchedFile]:
    files: list[PatchedFile] = []
    old = new = 0
    for row in patch.removesuffix("\n").split("\n") if patch else ():
        if row.startswith("diff --git "):
            names = row.removeprefix("diff --git ")  # The same twice, unless a rename follows.
            files.append(PatchedFile(_unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")))
        elif found := _HUNK.match(row):
            old, new = int(found[1]), int(found[2])
            files[-1].hunks.append(Hunk(found[3]))
        elif not files[-1].hunks:
            _read_header(files[-1], row)
        elif row.startswith("\\"):
            lines = files[-1].hunks[-1].lines
            lines[-1] = lines[-1]._replace(text=lines[-1].text[:-1])
        else:
            sign = row[:1]
            files[-1].hunks[-1].lines.append(
                Line(sign, old if sign == "-" else new, f"{row[1:]}\n")
            )
            old, new = old + (sign != "+"), new + (sign != "-")
    return files


def _read_header(file: PatchedFile, row: str) -> None:
    match row.split(" ", 2):
        case ["rename", "to", name]:
            file.path = _unquoted(name)
        case ["rename", "from", name]:
            file.notes.append(f"was {_unquoted(name)}")
        case ["new", "file", mode]:
            file.notes.append("new link" if mode.endswith("120000") else "new")
        case ["deleted", "file", _]:
            file.notes.append("deleted")
        case ["new", "mode", mode]:
            file.notes.append(f"now {_MODES.get(mode, mode)}")
        case ["GIT", "binary", _] | ["Binary", "files", _]:
            file.notes.append("binary")
        case ["index", ids, *_]:
            file.blobs = dict(zip("-+", ids.split(".."), strict=False))


def _unquoted(name: str) -> str:
    """Git writes a name that has a quote or a control character as C would."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")

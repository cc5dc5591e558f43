"""What the analyst answers with. Paths are from the repository's root, and `line` is Markdown."""

import hashlib
from collections.abc import Sequence
from dataclasses import field
from enum import IntEnum, StrEnum

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.frozen import frozen

NOT_TEXT = ("binary", "a symbolic link")
"""The reasons for skipping a file which hide no text."""


def shown(path: str, line_number: int = 0) -> str:
    """A path as Markdown. A file's name may hold anything, including bytes that are not text."""
    name = path.encode(errors="backslashreplace").decode().replace("\n", "\\n")
    return code(f"{name}:{line_number}" if line_number else name)


def mark_of(*parts: str) -> int:
    """A short hash by which a warning is known again."""
    return int(hashlib.sha256(ascii(parts).encode()).hexdigest()[:6], 16)


def listing(lines: Sequence[str], most: int) -> str:
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n".join(f"- {line}" for line in (*lines[:most], *more))


@frozen
class Skipped:
    path: str
    reason: str

    @property
    def line(self) -> str:
        return f"{shown(self.path)}: {self.reason}"


class Risk(IntEnum):
    LOW = 0
    MEDIUM = 1
    HIGH = 2
    CRITICAL = 3

    @classmethod
    def of(cls, importers: int) -> "Risk":
        return cls(sum(importers >= least for least in (2, 4, 7)))

    @property
    def word(self) -> str:
        return self.name.lower()


@frozen
class Entry:
    path: str
    language: str
    imports: tuple[str, ...]
    """Files of this repository."""
    importers: tuple[str, ...]
    packages: tuple[str, ...]
    """What it imports from elsewhere."""
    variables: tuple[str, ...]
    tests: tuple[str, ...]
    """Those that import it or are named after it, then those that import an importer."""

    @property
    def risk(self) -> Risk:
        return Risk.of(len(self.importers))


@frozen
class CodeMap:
    entries: tuple[Entry, ...]
    unknown: tuple[Skipped, ...]
    """Files that were asked for and are not on the map."""
    languages: tuple[tuple[str, int], ...]
    """Each with its number of files, the commonest first."""
    edges: int
    risks: tuple[int, ...]
    """The number of files at each `Risk`."""
    parsed: int
    """How many files were not in the cache."""
    skipped: tuple[Skipped, ...]


class Breakage(StrEnum):
    SYNTAX = "syntax"
    REMOVED = "removed"
    SIGNATURE = "signature"
    DEPENDENCY = "dependency"
    CYCLE = "cycle"
    VARIABLE = "variable"


@frozen
class Flag:
    kind: Breakage
    path: str
    problem: str
    """Markdown. It holds names from the code, and never a value."""
    affected: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        more = f" and {len(self.affected) - 3} more" if len(self.affected) > 3 else ""
        users = f" Affects {', '.join(map(shown, self.affected[:3]))}{more}."
        return f"{shown(self.path)}: {self.problem}.{users if self.affected else ''}"

    @property
    def mark(self) -> int:
        return mark_of(self.path, self.problem, *self.affected)


@frozen
class SentinelReport:
    flags: tuple[Flag, ...]
    changed: tuple[str, ...]
    """Every file that differs, code or not."""
    risky: tuple[str, ...]
    """The changed files that have, or had, four importers or more."""
    skipped: tuple[Skipped, ...]

    @property
    def high_risk(self) -> bool:
        return bool(self.risky)


@frozen
class Finding:
    """A secret or a dangerous pattern.

    It holds no part of the line that it is about, so it is safe to show and to store.
    """

    path: str
    line_number: int
    """0 if it is about the whole file."""
    what: str
    is_secret: bool
    mark: int = field(default=0, compare=False)
    """The same wherever in its file the line moves, until the line changes."""

    @property
    def line(self) -> str:
        place = shown(self.path, self.line_number) if self.path else f"Line {self.line_number}"
        return f"{place}: {'possible secret, ' if self.is_secret else ''}{escape(self.what)}."


@frozen
class GuardReport:
    findings: tuple[Finding, ...]
    """Secrets first."""
    scanned: int
    skipped: tuple[Skipped, ...]

    @property
    def secrets(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.findings if each.is_secret)


class Subject(StrEnum):
    RUNTIME = "runtime"
    DEPENDENCY = "dependency"
    VARIABLE = "variable"
    SERVICE = "service"


@frozen
class Probe:
    """One thing that a project needs, beside what was found.

    It is plain text, with no variable's value in it. `wanted` is the project's words: untrusted.
    """

    subject: Subject
    name: str
    wanted: str
    found: str
    present: bool | None
    """Whether it is there at all, whatever its version. None if that could not be probed."""

    @property
    def line(self) -> str:
        wanted = f" ({escape(shorten(self.wanted, 120))})" if self.wanted else ""
        return f"{self.subject} {shown(self.name)}{wanted}: {escape(self.found)}"

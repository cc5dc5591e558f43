"""What changed between two trees."""

import re
from itertools import accumulate
from operator import add
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.git import Git, GitError, readable, text_of
from hydra_gateway.tools.workspace.submodules import opened

_PLAIN = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_DIFF = ("diff-tree", "-r", "--find-renames", *_PLAIN)
_MOST_BYTES = 24 * 2**20
_SUBMODULE_ROW = re.compile(rf":(\d+ )?{trees.SUBMODULE} ")


@frozen
class FileChange:
    path: str
    added: int | None
    """The number of lines added; None for a binary file."""
    removed: int | None

    @property
    def line(self) -> str:
        size = "binary" if self.added is None else f"+{self.added} -{self.removed}"
        return f"{code(self.path)} {size}"


def changes(git: Git, old: str, new: str) -> list[FileChange]:
    if old == new:
        return []
    listed = git.paths(*_DIFF, "--raw", "--numstat", "-z", old, new)
    if any(map(_SUBMODULE_ROW.match, listed)):
        listed = git.paths(*_DIFF, "--numstat", "-z", *opened(git, old, new))
    found, fields = [], iter(listed)
    for field in fields:
        if field.startswith(":"):  # A raw row, and then its path, or a rename's two.
            for _ in range(2 if field.split()[-1][0] == "R" else 1):
                next(fields)
            continue
        added, removed, path = field.split("\t", 2)
        path = path or f"{next(fields)} → {next(fields)}"
        counts = (None, None) if added == "-" else (int(added), int(removed))
        found.append(FileChange(readable(path), *counts))
    return found


def deleted(git: Git, old: str, new: str) -> list[str]:
    return git.paths(*_DIFF, "--diff-filter=D", "--name-only", "-z", old, new)


class Patch(NamedTuple):
    data: bytes
    """In the form that `git apply` takes."""
    left_out: list[str]
    """The files that were too large for it."""


def patch(git: Git, old: str, new: str, most: int = _MOST_BYTES) -> Patch:
    old, new = opened(git, old, new)
    new, left_out = _within_size(git, old, new, min(most, _MOST_BYTES))
    done = git.attempt(*_DIFF, "--patch", "--binary", old, new)
    if done.returncode:
        raise GitError("diff-tree", text_of(done.stderr))
    return Patch(done.stdout, left_out)


def readable_patch(git: Git, old: str, new: str) -> str:
    """The diff as text for a model. Binary files and very large ones are only named."""
    old, new = opened(git, old, new)
    new, left_out = _within_size(git, old, new, _MOST_BYTES)
    named = "".join(f"\nToo large to show: {path}" for path in left_out)
    return (git(*_DIFF, "--patch", old, new) + named).encode(errors="replace").decode()


def numbered(patch: str) -> str:
    """A patch in which each line of the new files has its number, so that a model can cite it."""
    lines, number = [], 0
    for line in patch.split("\n"):
        if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line.startswith("diff --git "):
            number = 0
        elif number and line[:1] in ("+", " ", ""):
            line, number = f"{number} {line}", number + 1
        elif number and line.startswith("-"):
            line = f"{' ' * len(str(number))} {line}"
        lines.append(line)
    return "\n".join(lines)


def _within_size(git: Git, old: str, new: str, most: int) -> tuple[str, list[str]]:
    """The new tree, less its largest changes until the rest is `most` bytes. No file is read."""
    changed = trees.differences(git, old, new)
    asked = "".join(f"{side.id}\n" for each in changed.values() for side in each)
    answers = git("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    sizes = [int(each) if each.isdecimal() else 0 for each in answers]
    by_size = sorted(zip(map(add, sizes[::2], sizes[1::2]), changed, strict=True))
    so_far = accumulate(size for size, _ in by_size)
    left_out = [path for (_, path), total in zip(by_size, so_far, strict=True) if total > most]
    return trees.with_entries(git, new, {path: changed[path].old for path in left_out}), left_out


def totals(changed: list[FileChange]) -> str:
    added = sum(each.added or 0 for each in changed)
    removed = sum(each.removed or 0 for each in changed)
    return f"{len(changed)} file{'' if len(changed) == 1 else 's'}, +{added} -{removed}"


def listing(changed: list[FileChange], most: int = 15) -> str:
    more = [f"and {len(changed) - most} more"] if len(changed) > most else []
    return "\n".join([*(each.line for each in changed[:most]), *more])

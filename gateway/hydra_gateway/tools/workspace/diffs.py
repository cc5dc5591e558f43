"""What changed between two trees."""

from dataclasses import dataclass

from hydra_channels.escapes import code
from hydra_gateway.tools.workspace.git import Git

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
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
    found = []
    fields = iter(git.paths(*_DIFF, "--numstat", "-z", old, new))
    for field in fields:
        added, removed, path = field.split("\t", 2)
        path = path or f"{next(fields)} → {next(fields)}"
        counts = (None, None) if added == "-" else (int(added), int(removed))
        found.append(FileChange(path, *counts))
    return found


def deleted(git: Git, old: str, new: str) -> list[str]:
    return git.paths(*_DIFF, "--diff-filter=D", "--name-only", "-z", old, new)


def patch(git: Git, old: str, new: str) -> bytes:
    """The diff, in the form that `git apply` takes."""
    text = git(*_DIFF, "--patch", "--binary", old, new)
    return f"{text}\n".encode(errors="surrogateescape")


def readable_patch(git: Git, old: str, new: str) -> str:
    """The diff as text for a model. Binary files are only named."""
    return git(*_DIFF, "--patch", old, new).encode(errors="replace").decode()


def totals(changed: list[FileChange]) -> str:
    added = sum(each.added or 0 for each in changed)
    removed = sum(each.removed or 0 for each in changed)
    return f"{len(changed)} file{'' if len(changed) == 1 else 's'}, +{added} -{removed}"


def listing(changed: list[FileChange], most: int = 15) -> str:
    more = [f"and {len(changed) - most} more"] if len(changed) > most else []
    return "\n".join([*(each.line for each in changed[:most]), *more])

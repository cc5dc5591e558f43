"""What each turn did to files that git ignores, such as a `.env`, so that it can be undone too.

The copies are kept beside the worktree and not in git, whose objects every sandbox can read.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from hydra_gateway.tools.workspace.folders import is_real
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Worktree

REBUILT = frozenset((
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".venv",
    "venv", "node_modules", ".next", ".gradle", ".coverage", ".DS_Store",
))  # fmt: skip
"""Names of what tools make again."""
_LITTER = re.compile(
    r"(^|/)(\.git|htmlcov|\.cache|\.eslintcache)(/|$)"
    r"|\.(log|pid|py[co]|o|class|swp|tsbuildinfo|egg-info)(/|$)"
)
_OUTPUT = re.compile(r"(^|/)(build|dist|target|out|coverage|logs?|te?mp|cache)(/|$)")
"""Usually output, but an agent may put source there, which then never ships."""
_LARGEST, _MOST_BYTES, _MOST_IN_A_FOLDER, _MOST_FILES = 5 * 2**20, 25 * 2**20, 200, 2000
_SIDES = ("before", "after")
Version = list[Any] | None
"""A file's size and time, the hash of its copy if it has one, and its mode. None if absent."""


class IgnoredFiles:
    """All of it blocks, but `changed` only reads one small file."""

    def __init__(self, worktree: Worktree, is_off_limits: Callable[[Path], bool]) -> None:
        self._worktree, self._is_off_limits = worktree, is_off_limits
        self._folder, self._root = worktree.state / "ignored", worktree.directory.resolve()

    def begin(self, turn: int) -> None:
        """Call it just after a snapshot, and again when the turn goes on after a wait."""
        for file in self._folder.glob("*.json"):  # A crash may have left one open.
            self.finish(int(file.stem))
        with self._worktree.git():
            earlier, present = read_state(self._record(turn), {}), ignored_in(self._worktree)
            names, crowded = self._listed(present)
            before = self._save(names) | earlier.get("before", {})
            record = {"before": before, "crowded": crowded, "present": present}
            write_state(self._record(turn), record)

    def finish(self, turn: int) -> list[str]:
        """Keep only what the turn changed. Returns what else it made, of which no copy is kept."""
        if not (record := read_state(self._record(turn))) or "after" in record:
            return []
        with self._worktree.git():
            before, crowded = record["before"], tuple(record["crowded"])
            names, now_crowded = self._listed(present := ignored_in(self._worktree))
            new = [n for n in names if n not in before and not n.startswith(crowded)]
            touched = [name for name in before if self._stamp(name) != (before[name] or [None])[0]]
            after = self._save([*touched, *new])
        after = {name: now for name, now in after.items() if not _is_same(before.get(name), now)}
        self._keep(turn, {name: before.get(name) for name in after}, after)
        made = sorted(set(present).difference(record.get("present", present)))
        unkept = (name for name in made if name in now_crowded or _OUTPUT.search(name))
        return [name for name in unkept if not _is_litter(name)]

    def forget(self, turn: int) -> None:
        """In place of `finish`, for a turn that was never allowed to change anything."""
        self._record(turn).unlink(missing_ok=True)

    def duplicate(self, turn: int, as_turn: int) -> None:
        if record := read_state(self._record(turn)):
            write_state(self._record(as_turn), record)

    def changed(self, *turns: int, side: str = "before") -> dict[str, Version]:
        """The files that these turns changed, as they were before or after. Oldest first."""
        found: dict[str, Version] = {}
        for turn in reversed(turns) if side == "before" else turns:
            if "after" in (record := read_state(self._record(turn), {})):
                found |= record[side]
        return {name: each for name, each in found.items() if not self._is_off_limits(Path(name))}

    def differing(self, versions: Mapping[str, Version]) -> list[str]:
        with self._worktree.git():
            return [n for n, now in self._save(versions).items() if not _is_same(versions[n], now)]

    def join(self, turns: Sequence[int]) -> None:
        """Before an undo: make the first turn stand for them all, and for the files as they are."""
        if before := self.changed(*turns):
            with self._worktree.git():
                self._keep(turns[0], before, self._save(before))

    def restore(self, turn: int, side: str) -> None:
        """Leaves alone any file of which there is no copy, from before or after."""
        with self._worktree.git():
            lost = self.too_large(turn)
            for name, version in self.changed(turn, side=side).items():
                if name not in lost and is_real((file := self._root / name).parent):
                    if file.is_dir() and not file.is_symlink():
                        continue
                    file.unlink(missing_ok=True)
                    if version:
                        file.parent.mkdir(parents=True, exist_ok=True)
                        file.write_bytes((self._folder / version[1]).read_bytes())
                        file.chmod(version[2])

    def too_large(self, turn: int) -> list[str]:
        before, after = self.changed(turn), self.changed(turn, side="after")
        return [n for n in before if any(each and not each[1] for each in (before[n], after[n]))]

    def keep_only(self, turns: Iterable[int]) -> None:
        present = {file.name for file in self._folder.glob("*")}
        records = present & {f"{turn}.json" for turn in turns}  # Most turns have none.
        sides = (read_state(self._folder / n, {}).get(at, {}) for n in records for at in _SIDES)
        copies = {version[1] for side in sides for version in side.values() if version}
        for name in present - records - copies:
            (self._folder / name).unlink()

    def _keep(self, turn: int, before: dict[str, Version], after: dict[str, Version]) -> None:
        if before:
            write_state(self._record(turn), {"before": before, "after": after})
        else:
            self.forget(turn)

    def _record(self, turn: int) -> Path:
        return self._folder / f"{turn}.json"

    def _listed(self, ignored: Iterable[str]) -> tuple[list[str], list[str]]:
        """The files, and the folders that hold too many to follow."""
        names, crowded = list[str](), list[str]()
        for name in filter(_is_worth_keeping, ignored):
            inside = list(islice(self._walk(name), _MOST_IN_A_FOLDER + 1))
            if len(inside) > _MOST_IN_A_FOLDER or len(names) > _MOST_FILES:
                crowded.append(name)
            else:
                names += inside
        names = [name for name in dict.fromkeys(names) if not self._is_off_limits(Path(name))]
        return names, crowded

    def _walk(self, name: str) -> Iterator[str]:
        if not name.endswith("/"):
            yield name
            return
        for parent, folders, files in os.walk(self._root / name):
            here = Path(parent).relative_to(self._root)
            folders[:] = [each for each in folders if _is_worth_keeping(f"{here}/{each}")]
            yield from filter(_is_worth_keeping, (f"{here}/{each}" for each in files))

    def _stamp(self, name: str) -> str | None:
        if not is_real(file := self._root / name) or not file.is_file():
            return None
        return f"{(status := file.stat()).st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _save(self, names: Iterable[str]) -> dict[str, Version]:
        saved: dict[str, Version] = dict.fromkeys(names)
        room = _MOST_BYTES
        for name in sorted(saved, key=len):  # Settings lie near the top, and data further down.
            if stamp := self._stamp(name):
                status, digest = (file := self._root / name).stat(), None
                if status.st_size <= min(_LARGEST, room) and os.access(file, os.R_OK):
                    room -= status.st_size
                    digest = self._copy(file.read_bytes())
                saved[name] = [stamp, digest, stat.S_IMODE(status.st_mode) & 0o777]
        return saved

    def _copy(self, data: bytes) -> str:
        copy = self._folder / hashlib.sha256(data).hexdigest()
        if not copy.exists() or copy.stat().st_size != len(data):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            copy.write_bytes(data)
        return copy.name


def ignored_in(worktree: Worktree) -> list[str]:
    """With those in its submodules. A folder that is ignored whole ends in a slash."""
    with worktree.git() as git:
        return [
            prefix + name
            for prefix, folder in worktree.folders(git).items()
            for name in _innermost(folder.untracked("--ignored", "--directory"))
        ]


def _innermost(names: list[str]) -> list[str]:
    """Git also lists a folder that is not ignored itself, if all that is in it is."""
    return [
        a
        for a, b in zip(names, [*names[1:], ""], strict=False)
        if not (a[-1] == "/" and b.startswith(a))
    ]


def _is_worth_keeping(name: str) -> bool:
    return not (_is_litter(name) or _OUTPUT.search(name))


def _is_litter(name: str) -> bool:
    return not REBUILT.isdisjoint(PurePath(name).parts) or bool(_LITTER.search(name))


def _is_same(one: Version, other: Version) -> bool:
    if not one or not other:
        return one == other
    return bool(one[0] == other[0] or (one[1] and one[1:] == other[1:]))

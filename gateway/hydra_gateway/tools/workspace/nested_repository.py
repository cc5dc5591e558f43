"""The git directory of a submodule in a worktree. The agent can put anything in it.

So git is never started there: its refs are read as plain files, and its objects by Hydra's git.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace.folders import is_real
from hydra_gateway.tools.workspace.git import Git

_REF = re.compile(r"^([0-9a-f]{40,64})(?: (refs/\S+))?$", re.MULTILINE)
_FROM_UPSTREAM = ("refs/remotes/", "refs/tags/")


@frozen
class NestedRepository:
    directory: Path

    @staticmethod
    def of(folder: Path, places: Sequence[Path]) -> "NestedRepository | None":
        """None unless it lies in one of these places, and holds only plain files."""
        directory = folder / ".git"
        if pointer := _read(directory).removeprefix("gitdir: ").strip():
            directory = Path(os.path.normpath(folder / pointer.replace("\0", "")))
        is_inside = any(directory.is_relative_to(each) and directory != each for each in places)
        if not (is_inside and is_real(directory) and (directory / "objects").is_dir()):
            return None
        inside = (each for name in ("objects", "refs") for each in _walk(directory / name))
        is_plain = all(not p.is_symlink() and (p.is_file() or p.is_dir()) for p in inside)
        return NestedRepository(directory) if is_plain else None

    def objects(self, git: Git, borrowed: Path | None) -> Git | None:
        """None if it borrows from anywhere but `borrowed`, which could be any repository here."""
        if _read(self.directory / "objects/info/alternates").strip() not in ("", str(borrowed)):
            return None
        places = {"GIT_OBJECT_DIRECTORY": str(self.directory / "objects")}
        if _read(shallow := self.directory / "shallow"):
            places["GIT_SHALLOW_FILE"] = str(shallow)
        return git.with_config({"core.commitGraph": "false", "pack.useBitmaps": "false"}, **places)

    def tips(self, *, upstream: bool) -> list[str]:
        """The commits that came from its remote, or the others."""
        refs = {
            name: commit for commit, name in _REF.findall(_read(self.directory / "packed-refs"))
        }
        for file in (self.directory / "HEAD", *_walk(self.directory / "refs")):
            if found := _REF.match(_read(file)):
                refs[str(file.relative_to(self.directory))] = found[1]
        return [tip for name, tip in refs.items() if name.startswith(_FROM_UPSTREAM) == upstream]

    def write(self, name: str, data: bytes) -> None:
        file = self.directory / name
        if is_real(file.parent) and not file.is_dir():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            file.write_bytes(data)


def _walk(folder: Path) -> Iterator[Path]:
    yield folder
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*folders, *files))


def _read(file: Path) -> str:
    if not is_real(file) or not file.is_file():
        return ""
    with file.open("rb") as opened:
        return os.fsdecode(opened.read(2**24))

"""A worktree's package folders that are layers over an install which sessions share.

Only a sandbox sees their files. On the disk each holds just a note, so nothing outside can write
to what is shared, and whatever is about to run outside first gets a copy with `own_packages`.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.folders import remove_folder
from hydra_gateway.base.timing import run_to_end
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.layers import Layer
from hydra_gateway.tools.workspace.folders import is_real
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Worktree

_NOTE = "README-HYDRA.txt"
_WORDS = (
    "These packages are shared between sessions, and only this session's sandbox sees them.\n"
    "Send /terminal to Hydra to have a copy put here. Or delete this folder and install them.\n"
)


class SharedPackages:
    """Everything here blocks."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self.state = worktree.state.resolve() / "packages"
        """It exists for as long as the worktree depends on a shared install."""

    def add(self, name: str, shared: Path) -> Layer:
        """For a worktree in which no agent has worked yet."""
        own = self.state / str(len(list(self.state.glob("*"))))
        (own / "changes").mkdir(parents=True)
        write_state(own / "record", (name, os.path.relpath(shared.resolve(), own)))
        layer = self._layer(own)
        layer.folder.mkdir(parents=True)
        (layer.folder / ".gitignore").write_text("*\n")
        (layer.folder / _NOTE).write_text(_WORDS)
        return layer

    def layers(self) -> tuple[Layer, ...]:
        return tuple(filter(_is_in_use, self._recorded()))

    def replaced(self) -> list[str]:
        """Those that were moved or installed anew outside, or whose shared install is gone."""
        root = self._worktree.directory.resolve()
        return [os.path.relpath(e.folder, root) for e in self._recorded() if not _is_in_use(e)]

    def make_own(self) -> None:
        """Put plain folders in their place. A running sandbox then sees those too."""
        with self._worktree.git():
            for layer in self.layers():
                remove_folder(copy := layer.changes.with_name("copy"))
                layer.copy_to(copy)
                remove_folder(layer.folder)  # This also unmounts it, in every sandbox.
                copy.rename(layer.folder)
            self.drop()

    def drop(self, *, only_replaced: bool = False) -> None:
        """No sandbox may be running with them."""
        for layer in self._recorded():
            if not (only_replaced and _is_in_use(layer)):
                if _holds_only_the_note(layer.folder):
                    remove_folder(layer.folder)
                remove_folder(layer.changes.parent)
        if not any(self._recorded()):
            remove_folder(self.state)

    def _recorded(self) -> Iterator[Layer]:
        return (self._layer(each.parent) for each in sorted(self.state.glob("*/record")))

    def _layer(self, own: Path) -> Layer:
        name, shared = read_state(own / "record")
        folder = self._worktree.directory.resolve() / name
        return Layer(folder, (own / shared).resolve(), own / "changes", own / "work")


def shares_packages(place: Workplace) -> bool:
    return bool(place.worktree and SharedPackages(place.worktree).state.exists())


async def own_packages(place: Workplace) -> None:
    """Await it before anything outside the sandbox needs the worktree's packages."""
    if shares_packages(place):
        try:
            await run_to_end(asyncio.to_thread(SharedPackages(place.in_git()).make_own))
        except OSError as error:
            reason = escape(error.strerror or str(error))
            raise TurnError(f"This session's packages could not be copied: {reason}") from None


def _is_in_use(layer: Layer) -> bool:
    return _holds_only_the_note(layer.folder) and layer.shared.is_dir()


def _holds_only_the_note(folder: Path) -> bool:
    """A tool that was run outside may have left a hidden cache."""
    with suppress(OSError):
        shown = [each.name for each in folder.iterdir() if not each.name.startswith(".")]
        return shown == [_NOTE] and is_real(folder)
    return False

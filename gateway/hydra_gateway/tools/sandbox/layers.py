"""Folders that many sandboxes share on Linux, each with its own changes laid over them.

Everything here blocks.
"""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.folders import remove_folder

_PROGRAM = (sys.executable, "-IS", str(Path(__file__).with_name("mount_layers.py")))
# Both share the disk's blocks where the file system can, until a file is written.
_COPY = ("/bin/cp", "-cRp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
# Some file systems take the mount, and then fail to record that a folder was replaced.
_TRIAL = "cd seen && echo b > file && rm -r inner && mkdir inner && [ ! -e inner/file ]"


@frozen
class Layer:
    """Paths are real ones."""

    folder: Path
    """Where a sandbox sees it."""
    shared: Path
    changes: Path
    """A sandbox writes here, so nothing in it may be trusted."""
    work: Path | None
    """The kernel's, for one mount at a time. With none, it is mounted read-only."""

    def copy_to(self, target: Path) -> None:
        """Make a plain folder of what a sandbox sees. Nothing may write to it meanwhile."""
        done = subprocess.run([*_COPY, self.shared, target], capture_output=True)
        if done.returncode:
            raise OSError(0, done.stderr.decode(errors="replace").partition("\n")[0])
        _lay_over(self.changes, target)


def mounting(layers: Iterable[Layer]) -> list[str]:
    """The words that go before a command for it to see these."""
    if not (layers := list(layers)):
        return []
    for work in filter(None, (each.work for each in layers)):
        remove_folder(work)
        work.mkdir()
    listed = [(each.folder, each.shared, each.changes, each.work) for each in layers]
    return [*_PROGRAM, json.dumps(listed, default=str)]


def stored_at(path: Path, layers: Iterable[Layer]) -> Path:
    """Where something that a sandbox sees at this path lies on the disk."""
    for layer in layers:
        if path.is_relative_to(layer.folder):
            inside = path.relative_to(layer.folder)
            is_changed = os.path.lexists(layer.changes / inside)
            return (layer.changes if is_changed else layer.shared) / inside
    return path


def are_worth_using(folder: Path) -> bool:
    """Whether they work on this folder's file system, and copies there would take room."""
    if sys.platform != "linux":
        return False
    root = Path(tempfile.mkdtemp(prefix=".", dir=folder)).resolve()
    try:
        layer = Layer(*(root / name for name in ("seen", "shared", "changes", "work")))
        for each in (layer.folder, layer.shared / "inner", layer.changes):
            each.mkdir(parents=True)
        for name in ("file", "inner/file"):
            (layer.shared / name).write_text("a\n")
        clone = ["cp", "--reflink=always", "shared/file", "clone"]
        return not _passes(clone, root) and _passes([*mounting([layer]), "sh", "-c", _TRIAL], root)
    finally:
        remove_folder(root)


def _passes(command: list[str], folder: Path) -> bool:
    return not subprocess.run(command, cwd=folder, capture_output=True).returncode


def _lay_over(changes: Path, target: Path) -> None:
    """No link is followed, on either side."""
    for source in changes.iterdir():
        mode, old = source.lstat().st_mode, target / source.name
        if not old.is_dir() or old.is_symlink():
            old.unlink(missing_ok=True)
        elif not stat.S_ISDIR(mode) or _replaces_the_old(source):
            remove_folder(old)
        if stat.S_ISDIR(mode):
            old.mkdir(exist_ok=True)
            _lay_over(source, old)
        elif stat.S_ISLNK(mode):
            old.symlink_to(source.readlink())
        elif stat.S_ISREG(mode):  # A deletion is recorded as a device.
            shutil.copy2(source, old)


def _replaces_the_old(folder: Path) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False

"""Removing a folder that other programs have written in."""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

ATTACHED = "attached"
"""In a sandbox's temporary folder, it holds a folder of copies for each turn with files."""


def remove_folder(folder: Path) -> None:
    """Also what a command has made read-only, as Go does with its modules. Blocks."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def scratch_folder(home: Path) -> Path:
    """Each running sandbox's home and temporary folder are in here."""
    return home.resolve() / "run" / "sandboxes"


def remove_attached_copies(home: Path, turn_id: int) -> None:
    """Those that sandboxes have of a turn's files. No link that a command has made is followed."""
    for scratch in scratch_folder(home).glob("*"):
        with suppress(OSError), ExitStack() as opened:
            folder = None
            for name in (str(scratch), "tmp", ATTACHED):
                folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            shutil.rmtree(str(turn_id), ignore_errors=True, dir_fd=folder)

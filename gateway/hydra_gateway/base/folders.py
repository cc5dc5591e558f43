"""Removing a folder that other programs have written in."""

import os
import shutil
from pathlib import Path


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

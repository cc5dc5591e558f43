"""Installed packages in a new worktree: reusing an earlier install, and sharing no file with it.

Everything here blocks, and is for a worktree in which no agent has worked yet.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hydra_gateway.base.settings import Settings
from hydra_gateway.features.coding.projects.checkout_files import PACKAGE_FOLDERS
from hydra_gateway.features.coding.sessions.workplaces import Workplace

_NPM_CI = re.compile(r"npm ci( --(no-audit|no-fund|prefer-offline|legacy-peer-deps|silent))*")
# With these, what is installed depends on more than the lock file, or lands in more folders.
_LOCAL_INPUTS = re.compile(rb'"workspaces"|"file:|"link": ?true|prisma|patch-package')
_OWN_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "prepare")
# Both share the disk's blocks where the file system can, until a file is written.
_COPY = ("/bin/cp", "-cRp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


@dataclass(frozen=True)
class KeptInstall:
    """A project's `node_modules` as `npm ci` left it, where no session can reach it."""

    kept: Path
    installed: Path
    remaining_setup: str
    """The project's own install scripts, which may write elsewhere, as a shell line."""

    @staticmethod
    def of(place: Workplace, settings: Settings) -> "KeptInstall | None":
        """None unless the same files are sure to give the same install."""
        folder, line = place.project_directory, place.project.setup
        node = shutil.which("node", path=settings.variables.get("PATH", os.defpath))
        if not node or not _NPM_CI.fullmatch(line) or (folder / "npm-shrinkwrap.json").exists():
            return None
        try:
            files = [(folder / name).read_bytes() for name in ("package.json", "package-lock.json")]
            scripts = json.loads(files[0]).get("scripts") or {}
            files += (f.read_bytes() for n in (".npmrc", ".nvmrc") if (f := folder / n).is_file())
            program = Path(node).resolve()
            inputs = repr((line, files, program, program.stat().st_mtime))
        except (OSError, ValueError, AttributeError):
            return None
        if any(map(_LOCAL_INPUTS.search, files)) or os.path.lexists(folder / "node_modules"):
            return None
        own = " && ".join(f"npm run --ignore-scripts {n}" for n in _OWN_SCRIPTS if n in scripts)
        key = hashlib.sha256(inputs.encode()).hexdigest()[:20]
        return KeptInstall(
            settings.home / "installs" / place.project.key / key,
            folder / "node_modules",
            own and f'[ "$(npm config get ignore-scripts)" = true ] || {{ {own}; }}',
        )

    def restore(self) -> bool:
        return self.kept.is_dir() and _copy(self.kept, self.installed, self.kept.parent)

    def keep(self) -> None:
        """In place of the project's earlier one."""
        if self.installed.is_dir() and _copy(self.installed, self.kept, self.kept.parent):
            for each in self.kept.parent.glob("[!.]*"):
                if each != self.kept:
                    with suppress(OSError), _hidden_folder(self.kept.parent) as bin_:
                        each.rename(Path(bin_, "old"))  # So that a copy of it fails, whole.


def _hidden_folder(parent: Path) -> "tempfile.TemporaryDirectory[str]":
    parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".", dir=parent, ignore_cleanup_errors=True)


def _copy(source: Path, target: Path, scratch: Path) -> bool:
    """Whole or not at all."""
    try:
        with _hidden_folder(scratch) as folder:
            subprocess.run([*_COPY, source, f"{folder}/copy"], capture_output=True, check=True)
            if source.is_dir():
                Path(folder, "copy").rename(target)
    except (OSError, subprocess.CalledProcessError):
        return False
    return target.is_dir()


def break_hard_links(directory: Path) -> None:
    """uv, pnpm and bun link to the user's own store, which a write in the sandbox would change."""
    for parent, folders, files in os.walk(directory):
        if not set(PACKAGE_FOLDERS).isdisjoint(Path(parent).relative_to(directory).parts):
            for file in (Path(parent, name) for name in files):
                if stat.S_ISREG((status := file.lstat()).st_mode) and status.st_nlink > 1:
                    shutil.copy2(file, own := file.with_name(".hydra-copy"))
                    own.replace(file)
        folders[:] = [name for name in folders if name != ".git"]

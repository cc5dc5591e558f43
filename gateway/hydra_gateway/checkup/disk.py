"""Hydra's files: whether it can use them, and whether anyone else can."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from hydra_gateway.checkup.findings import Check, Finding, fault, ok
from hydra_gateway.settings import Settings

_LEAST_FREE = 200 * 2**20
_WRITTEN = ("hydra.db", "hydra.db-wal", "hydra.db-shm", "hydra.lock", "logs", "logs/gateway.log")
_PRIVATE = (".env", "hydra.db", "copilot/login.json")


async def check_files(settings: Settings, env_file: Path | None) -> Check:
    home = settings.home
    nearest = next(each for each in (home, *home.parents) if _is_there(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield fault(f"{nearest} is not a folder that you can write in. Change it, or HYDRA_HOME.")
        return
    private = [home, *(home / name for name in _PRIVATE), *([env_file] if env_file else [])]
    faults = [*_exposed(private), *_unwritable([home / name for name in _WRITTEN])]
    if (free := shutil.disk_usage(nearest).free) < _LEAST_FREE:
        faults.append(fault(f"The disk of {home} has {free // 2**20} MB left. Make some room."))
    state = "is private and writable" if nearest == home else "will be made at the first start"
    for finding in faults or [ok(f"{home} {state}, with {free / 2**30:.1f} GB free.")]:
        yield finding


def _is_there(path: Path) -> bool:
    """`Path.exists` raises behind a folder that may not be entered."""
    return os.access(path, os.F_OK)


def _exposed(paths: list[Path]) -> Iterator[Finding]:
    for path in dict.fromkeys(each.resolve() for each in paths):
        if _is_there(path) and (path.is_file() or path.is_dir()) and path.stat().st_mode & 0o077:
            fix = f"chmod {700 if path.is_dir() else 600} {shlex.quote(str(path))}"
            yield fault(f"{path} is open to other users. Run: {fix}")


def _unwritable(paths: list[Path]) -> Iterator[Finding]:
    for path in filter(_is_there, paths):
        if not os.access(path, os.R_OK | os.W_OK):
            # As after one start with sudo.
            fix = "chmod u+rw" if path.stat().st_uid == os.geteuid() else 'sudo chown -R "$USER"'
            yield fault(f"Hydra cannot write to {path}. Run: {fix} {shlex.quote(str(path))}")

"""Checks of Hydra's files and its database, which is read without migrating or writing to it."""

import asyncio
import os
import shlex
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hydra_gateway.app.doctor.findings import Check, Finding, fault, note, off, ok
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.tables import REVISION, metadata

_LEAST_FREE = 200 * 2**20
_WRITTEN = ("hydra.db", "hydra.db-wal", "hydra.db-shm", "hydra.lock", "logs", "logs/gateway.log")
_PRIVATE = (".env", "hydra.db", "copilot/login.json")
_RESTORE = "Stop Hydra and use hydra-bot restore, or move the file away to start afresh."
_IN_THE_WAY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT)
_UNUSED = ok("There is no database yet. Hydra makes one when it first starts.")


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
    """Whether the path exists. `Path.exists` raises behind a folder that may not be entered."""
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


async def check_database(path: Path, seconds: float) -> Check:
    if not _can_search():
        yield fault("This Python's SQLite lacks FTS5. Install Hydra with another build of Python.")
    elif not os.access(path, os.F_OK):
        yield _UNUSED
    elif not os.access(path, os.R_OK):  # The check of files has the fix.
        yield off("The database was not checked, because you may not read it.")
    else:
        try:
            yield await asyncio.to_thread(_inspect, path, time.monotonic() + seconds)
        except sqlite3.Error as error:
            if error.sqlite_errorcode in _IN_THE_WAY:
                yield note(f"{path} was not checked to the end ({error}). Try a longer --timeout.")
                return
            yield fault(f"{path} cannot be read: {error}. {_RESTORE}")


def _can_search() -> bool:
    with closing(sqlite3.connect(":memory:")) as trial:
        try:
            trial.execute("CREATE VIRTUAL TABLE trial USING fts5(words)")
        except sqlite3.OperationalError:
            return False
    return True


def _inspect(path: Path, deadline: float) -> Finding:
    # With no log beside it, nothing has it open, and even a read-only visit would leave files.
    how = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.as_uri()}?{how}", uri=True)) as database:
        database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)

        def column(query: str) -> list[str]:
            return [row[0] for row in database.execute(query)]

        if not (tables := set(column("SELECT name FROM sqlite_master WHERE type = 'table'"))):
            return _UNUSED
        revision = max(column("SELECT version_num FROM alembic_version"), default="")
        # SQLite 3.44 and 3.45.0 cannot check a search index without writing.
        damage = [line for line in column("PRAGMA quick_check(3)") if "readonly" not in line]
    if revision > REVISION:
        return fault(f"{path} was written by a newer Hydra. Upgrade Hydra to open it.")
    if damage and damage != ["ok"]:
        return fault(f"{path} is damaged ({damage[0]}). {_RESTORE}")
    if revision < REVISION:
        return note(f"{path} is from an earlier Hydra. The next start upgrades it.")
    if missing := sorted(metadata.tables.keys() - tables):
        return fault(f"{path} lacks the table {missing[0]}. {_RESTORE}")
    return ok(f"{path} is sound and up to date ({path.stat().st_size / 2**20:.1f} MB).")

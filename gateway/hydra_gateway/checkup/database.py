"""The database, read without migrating it or writing to it."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from hydra_gateway.checkup.findings import Check, Finding, fault, note, off, ok
from hydra_gateway.store.tables import REVISION, metadata

_RESTORE = "Stop Hydra and use hydra-bot restore, or move the file away to start afresh."
_IN_THE_WAY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT)
_UNUSED = ok("There is none yet. The first start makes it.")


async def check_database(path: Path, seconds: float) -> Check:
    if not _can_search():
        yield fault("This Python's SQLite lacks FTS5. Install Hydra with another build of Python.")
    elif not os.access(path, os.F_OK):
        yield _UNUSED
    elif not os.access(path, os.R_OK):  # The check of files has the fix.
        yield off("Not tried until you may read it.")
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

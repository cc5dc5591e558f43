"""Copies of the database: by request, before a migration, and putting one back."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from hydra_gateway.base.store.tables import REVISION
from hydra_gateway.base.store.tables.memory import spaced

DATABASE = "hydra.db"
_READ_POSITIONS = ("discord:cursors", "slack:bookmark")
# Discord drops a post whose number it has just seen.
_TABLES_WITH_VISIBLE_IDS = ("decisions", "outbox")
_IDS_SKIPPED = 10_000
# Whatever was under way when the copy was made has ended since, and must not happen again.
_END_OPEN_WORK = {
    "turns": "state = 'stopped' WHERE state IN ('queued', 'running', 'held')",
    "runs": "state = 'stopped' WHERE state = 'running'",
    "decisions": "open = 0 WHERE turn_id IN (SELECT id FROM turns WHERE state = 'stopped')",
    "outbox": "state = 'delivered', text = '' WHERE state IN ('growing', 'pending')",
}


class StoreError(Exception):
    """The database cannot be used; the text says what to do."""


def backup_path(home: Path, name: str) -> Path:
    return home / "backups" / f"{name}.db"


def timestamped_path(home: Path, name: str) -> Path:
    """A path in the backups folder that is not taken."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    while backup_path(home, stem).exists():
        stem += "+"
    return backup_path(home, stem)


def staged(home: Path) -> Path:
    return home / "restoring.db"


def copy(source: Path, target: Path, *, ending_work: bool = False) -> None:
    """Copy a consistent snapshot of `source`, which may be in use.

    `target` appears whole or not at all.
    """
    try:
        target.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".copying-", dir=target.parent) as folder:
            unfinished = Path(folder, DATABASE)
            unfinished.touch(mode=0o600)
            with (
                closing(_open_read_only(source)) as old,
                closing(sqlite3.connect(unfinished)) as new,
            ):
                old.backup(new)
                new.execute("PRAGMA journal_mode=DELETE")  # So that it is one file.
                if ending_work:
                    _end_work_under_way(new)
            unfinished.replace(target)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise StoreError(f"Cannot copy {source} to {target}: {reason}.") from None


def check(file: Path) -> None:
    try:
        with closing(_open_read_only(file)) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
            (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
    except (sqlite3.Error, TypeError) as error:
        raise StoreError(f"{file} is not a whole database of Hydra's ({error}).") from None
    if verdict != "ok":
        raise StoreError(f"{file} is damaged. Use an earlier backup.")
    refuse_if_newer(file, str(revision))


def refuse_if_newer(file: Path, revision: str) -> None:
    if revision > REVISION:
        raise StoreError(f"{file} was written by a newer Hydra. Upgrade Hydra to open it.")


def stage(backup: Path, home: Path) -> None:
    """Leave a checked copy for `put_in_place`."""
    check(backup)
    copy(backup, staged(home), ending_work=True)


def put_in_place(home: Path) -> None:
    """Swap in the staged backup, if there is one, and keep what it replaces.

    Call with the home's lock held and the database closed.
    """
    if not staged(home).exists():
        return
    try:
        carry_over(home / DATABASE, staged(home))
    except sqlite3.Error as error:
        raise StoreError(f"Cannot write {staged(home)}: {error}.") from error
    aside = timestamped_path(home, "before-restore")
    aside.parent.mkdir(mode=0o700, exist_ok=True)
    for suffix in ("", "-wal", "-shm", "-journal"):
        if (file := home / f"{DATABASE}{suffix}").exists():
            file.replace(f"{aside}{suffix}")
    staged(home).replace(home / DATABASE)


def carry_over(replaced: Path, restored: Path) -> None:
    """Copy the seen message ids and the id counters into a restored database.

    Slack and Discord would otherwise serve again every message since the backup, and with ids given
    out again, an old card's button would answer a new question. `replaced` is only read, and may be
    missing or damaged.
    """
    with closing(sqlite3.connect(restored)) as database, database:
        numbers = dict(database.execute("SELECT name, seq FROM sqlite_sequence"))
        try:
            received, given_out = _read(replaced)
        except sqlite3.Error:
            # With no read position, an adapter reads nothing old.
            database.executemany("DELETE FROM facts WHERE name = ?", zip(_READ_POSITIONS))
            received = []
            given_out = {
                table: numbers.get(table, 0) + _IDS_SKIPPED for table in _TABLES_WITH_VISIBLE_IDS
            }
        database.executemany(
            "INSERT OR IGNORE INTO inbox (id, received_at) VALUES (?, ?)", received
        )
        numbers |= {table: max(last, numbers.get(table, 0)) for table, last in given_out.items()}
        database.execute("DELETE FROM sqlite_sequence")
        database.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", numbers.items())


def _read(file: Path) -> tuple[list[tuple[str, float]], dict[str, int]]:
    how = "mode=ro" if Path(f"{file}-wal").exists() else "mode=ro&immutable=1"  # It makes no files.
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?{how}", uri=True)) as database:
        return (
            database.execute("SELECT id, received_at FROM inbox").fetchall(),
            dict(database.execute("SELECT name, seq FROM sqlite_sequence")),
        )


def _end_work_under_way(database: sqlite3.Connection) -> None:
    database.create_function("spaced", 1, spaced)  # For the search index's triggers.
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    with database:
        for table, change in _END_OPEN_WORK.items():
            if table in tables:  # An older release's copy lacks some.
                database.execute(f"UPDATE {table} SET {change}")


def _open_read_only(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, timeout=30)

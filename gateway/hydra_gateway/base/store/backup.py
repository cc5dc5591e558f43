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
_POSTS_MADE = "SELECT seq FROM sqlite_sequence WHERE name = 'outbox'"
# True where a row's absence counts too, as for a rule that was revoked.
_KEPT_AS_NOW = {
    **dict.fromkeys(("members", "places", "projects", "sessions"), False),
    **dict.fromkeys(("vouches", "links", "rules", "checkpoints"), True),
}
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
                new.execute("PRAGMA fullfsync=ON")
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
    """Copy access, worktrees, seen message ids and id counters into a restored database.

    Slack and Discord would otherwise serve again every message since the backup, and with ids given
    out again, an old card's button would answer a new question. `replaced` is only read, and may be
    missing or damaged.
    """
    with closing(sqlite3.connect(restored)) as database, database:
        database.execute("PRAGMA fullfsync=ON")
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
        if _is_later_state(replaced, database):
            _keep_access_and_worktrees(database, replaced)
        numbers |= {table: max(last, numbers.get(table, 0)) for table, last in given_out.items()}
        database.execute("DELETE FROM sqlite_sequence")
        database.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", numbers.items())


def _is_later_state(replaced: Path, restored: sqlite3.Connection) -> bool:
    """Whether `replaced` can be read and went on from the backup, unlike a fresh install's."""
    try:
        with closing(_open_untouched(replaced)) as now:
            counts = [each.execute(_POSTS_MADE).fetchone() or (0,) for each in (now, restored)]
            for table in ("sessions", "outbox"):
                query = f"SELECT id, created_at FROM {table}"
                made = dict(restored.execute(query))
                if any(made.get(number, at) != at for number, at in now.execute(query)):
                    return False
    except sqlite3.Error:
        return False
    return bool(counts[0] >= counts[1])


def _keep_access_and_worktrees(database: sqlite3.Connection, replaced: Path) -> None:
    """Take over what going back must not undo: who may do what, and what is on the disk."""
    for table, is_whole in _KEPT_AS_NOW.items():
        try:
            with closing(_open_untouched(replaced)) as now:
                found = now.execute(f"SELECT * FROM {table}")
                names, rows = [each[0] for each in found.description], found.fetchall()
        except sqlite3.Error:
            continue
        known = {each[1] for each in database.execute(f"PRAGMA table_info({table})")}
        shared = [name for name in names if name in known]  # An older release's copy lacks some.
        if is_whole:
            database.execute(f"DELETE FROM {table}")
        columns, marks = ", ".join(f'"{name}"' for name in shared), ", ".join("?" * len(shared))
        database.executemany(
            f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({marks})",
            ([row[names.index(name)] for name in shared] for row in rows),
        )


def _read(file: Path) -> tuple[list[tuple[str, float]], dict[str, int]]:
    with closing(_open_untouched(file)) as database:
        return (
            database.execute("SELECT id, received_at FROM inbox").fetchall(),
            dict(database.execute("SELECT name, seq FROM sqlite_sequence")),
        )


def _open_untouched(file: Path) -> sqlite3.Connection:
    how = "mode=ro" if Path(f"{file}-wal").exists() else "mode=ro&immutable=1"  # It makes no files.
    return sqlite3.connect(f"{file.absolute().as_uri()}?{how}", uri=True)


def keeps_access(home: Path) -> bool:
    """Whether putting the staged backup in place would keep access as it is now."""
    with closing(_open_untouched(staged(home))) as restored:
        return _is_later_state(home / DATABASE, restored)


def _end_work_under_way(database: sqlite3.Connection) -> None:
    database.create_function("spaced", 1, spaced)  # For the search index's triggers.
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    with database:
        for table, change in _END_OPEN_WORK.items():
            if table in tables:  # An older release's copy lacks some.
                database.execute(f"UPDATE {table} SET {change}")


def _open_read_only(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, timeout=30)

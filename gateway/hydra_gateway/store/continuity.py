"""What a restored database must know of the time since its backup, because the chats still do.

Slack and Discord would serve again every message since the place that the backup had reached.
And if numbers were given out again, an old card's button would answer a new question.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

_PLACES_REACHED = ("discord:cursors", "slack:bookmark")
_NUMBERS_IN_CHATS = ("decisions", "outbox")  # Discord drops a post whose number it has just seen.
_NUMBERS_SKIPPED = 10_000


def carry_over(replaced: Path, restored: Path) -> None:
    """`replaced` is only read, and may be missing or damaged."""
    with closing(sqlite3.connect(restored)) as database, database:
        numbers = dict(database.execute("SELECT name, seq FROM sqlite_sequence"))
        try:
            received, given_out = _read(replaced)
        except sqlite3.Error:
            # With no place reached, an adapter reads nothing old.
            database.executemany("DELETE FROM facts WHERE name = ?", zip(_PLACES_REACHED))
            received = []
            given_out = {
                table: numbers.get(table, 0) + _NUMBERS_SKIPPED for table in _NUMBERS_IN_CHATS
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

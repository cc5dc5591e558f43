"""What an in-process Hydra does: the programs that it starts, and the rows that it changes."""

import contextlib
import os
import sqlite3
import sys
from dataclasses import dataclass

from tests.support.waits import eventually

_lists = []
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'search_index%'"
_BUSY = (
    "SELECT 1 FROM outbox WHERE state = 'pending' UNION SELECT 1 FROM turns WHERE state = 'running'"
)
# That a message came and was answered, and how far each platform has been read.
_TRAFFIC = ("inbox", "outbox", "sqlite_sequence")
_CURSORS = ("telegram:", "discord:", "slack:")


@dataclass(frozen=True)
class Started:
    arguments: list[str]
    environment: dict[str, str]


def _hear(event, details):
    if event == "subprocess.Popen":
        for each in _lists:
            _, arguments, _, environment = details
            given = os.environ if environment is None else environment
            each.append(Started([*map(os.fsdecode, arguments)], dict(given)))


sys.addaudithook(_hear)


@contextlib.contextmanager
def programs_started():
    """By anything in this process, however short their lives."""
    _lists.append(started := [])
    try:
        yield started
    finally:
        _lists.pop()


class Watch:
    """Use with `contextlib.closing`."""

    def __init__(self, bot):
        self._bot, self._database = bot, sqlite3.connect(bot.home / "hydra.db")

    def close(self):
        self._database.close()

    def value(self, sql):
        return next(iter(self._database.execute(sql).fetchall()), [None])[0]

    @property
    def posts(self):
        return self.value("SELECT max(id) FROM outbox")

    def stored(self, *but):
        names = self._database.execute(_TABLES)
        rows = {
            name: self._database.execute(f"SELECT * FROM {name}").fetchall()
            for (name,) in names.fetchall()
            if name not in (*_TRAFFIC, *but)
        }
        return rows | {"facts": [row for row in rows["facts"] if not row[0].startswith(_CURSORS)]}

    @contextlib.asynccontextmanager
    async def taking_in(self, count):
        """Ends once that many more messages have been taken in, and dealt with."""
        taken = "SELECT count(*) FROM inbox"
        wanted = self.value(taken) + count
        yield
        await eventually(lambda: self.value(taken) >= wanted and not self.value(_BUSY))

    @contextlib.asynccontextmanager
    async def refusing(self, count, *but):
        """That many messages store nothing, start no program, and reach no model."""
        before, calls = self.stored(*but), len(self._bot.model.requests)
        with programs_started() as started:
            async with self.taking_in(count):
                yield
        changed = {name: rows for name, rows in self.stored(*but).items() if rows != before[name]}
        assert not changed, changed
        assert (started, len(self._bot.model.requests)) == ([], calls)

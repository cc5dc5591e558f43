"""Getting SQLite's write-ahead log onto the disk, either at once or from a thread.

This is all that `synchronous=FULL` adds to a commit, but SQLite would do it on the event loop.
"""

import asyncio
import errno
import fcntl
import logging
import os
import sqlite3
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

log = logging.getLogger(__name__)


class LogSync:
    def __init__(self, connection: sqlite3.Connection, database: Path) -> None:
        connection.execute("PRAGMA user_version").fetchall()  # From a first read on, the log stays.
        self._connection, file = connection, Path(f"{database.resolve()}-wal")
        # Where no log can be used, SQLite syncs each commit itself.
        self._log = file.open("rb", 0) if file.exists() else None
        self._thread = ThreadPoolExecutor(1, "sync")
        self._last: Future[None] | None = None
        self._has_failed = False

    def now(self) -> None:
        self._sync()
        self._repair()

    def start(self) -> None:
        """Call after a commit. Those that come during one sync share the next."""
        if not self._last or self._last.running() or self._last.done():
            self._last = self._thread.submit(self._sync)

    async def wait(self) -> None:
        """Until every commit for which it was started is on the disk."""
        if self._last and not self._last.done():
            await asyncio.shield(asyncio.wrap_future(self._last))  # Others may wait for it too.
        self._repair()

    def close(self) -> None:
        self._thread.shutdown()
        if self._log:
            self._log.close()  # That drops the process's locks on it, but SQLite holds none there.

    def _sync(self) -> None:
        try:
            if self._log:
                sync_to_drive(self._log.fileno())
        except OSError as error:
            log.warning("The database could not be synced: %s", error)
            self._has_failed = True

    def _repair(self) -> None:
        """Write the log's pages afresh. Another sync could succeed without the ones that failed."""
        if self._has_failed:
            ((is_busy, _, _),) = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if is_busy:
                raise OSError(errno.EBUSY, "Another program is reading the database")
            self._has_failed = False


def sync_to_drive(descriptor: int) -> None:
    if sys.platform == "darwin":
        try:  # A plain sync leaves the data in the drive's cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC):
                raise
            os.fsync(descriptor)  # Some file systems have nothing better.
    else:
        os.fdatasync(descriptor)

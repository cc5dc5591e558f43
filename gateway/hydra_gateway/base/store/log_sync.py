"""Getting SQLite's write-ahead log onto the disk, either at once or from a thread.

This is all that `synchronous=FULL` adds to a commit, but SQLite would do it on the event loop.
"""

import asyncio
import fcntl
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path


class LogSync:
    def __init__(self, database: Path) -> None:
        self._log = Path(f"{database.resolve()}-wal")
        self._thread = ThreadPoolExecutor(1, "sync")
        self._last: Future[None] | None = None

    def now(self) -> None:
        # Closing a file drops the process's locks on it, but SQLite holds none on this one.
        with suppress(FileNotFoundError), self._log.open("rb", 0) as file:
            if sys.platform == "darwin":
                try:  # A plain sync leaves the data in the drive's cache.
                    fcntl.fcntl(file, fcntl.F_FULLFSYNC)
                except OSError:  # Some file systems lack it.
                    os.fsync(file)
            else:
                os.fdatasync(file)

    def start(self) -> None:
        """Call after a commit. Those that come during one sync share the next."""
        if not self._last or self._last.running() or self._last.done():
            self._last = self._thread.submit(self.now)

    async def wait(self) -> None:
        """Until every commit for which it was started is on the disk. Raises OSError."""
        if self._last and self._last.done() and self._last.exception():
            self.start()
        if self._last and not self._last.done():
            await asyncio.shield(asyncio.wrap_future(self._last))  # Others may wait for it too.
        elif self._last:
            self._last.result()

    def close(self) -> None:
        self._thread.shutdown()

"""Having an agent give back what it holds for folders that nobody is working in."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from hydra_gateway.base.timing import end_task, wait_for_event

MOST_IDLE = 2


class IdleFolders:
    def __init__(self, release: Callable[[Path], Awaitable[None]], seconds: float) -> None:
        self._release, self._seconds = release, seconds
        self._users: Counter[Path] = Counter()
        self._idle_since: dict[Path, float] = {}
        self._changed, self._releasing = asyncio.Event(), asyncio.Lock()
        self._task = asyncio.create_task(self._run())

    @property
    def in_use(self) -> bool:
        return bool(self._users)

    @asynccontextmanager
    async def using(self, folder: Path) -> AsyncIterator[None]:
        async with self._releasing:
            self._users[folder] += 1
            self._idle_since.pop(folder, None)
        try:
            yield
        finally:
            self._users -= Counter([folder])
            if folder not in self._users:
                self._idle_since[folder] = time.monotonic()
                self._changed.set()

    async def close(self) -> None:
        await end_task(self._task)

    async def _run(self) -> None:
        while True:
            self._changed.clear()
            left = None
            async with self._releasing:
                if oldest := next(iter(self._idle_since), None):
                    left = self._idle_since[oldest] + self._seconds - time.monotonic()
                    if left <= 0 or len(self._idle_since) > MOST_IDLE:
                        del self._idle_since[oldest]
                        await self._release(oldest)
                        continue
            await wait_for_event(self._changed, left)

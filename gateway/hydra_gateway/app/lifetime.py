"""What runs in the background while Hydra does, and what has to be closed when it stops."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from hydra_gateway.base.timing import end_task

log = logging.getLogger(__name__)


class Lifetime:
    def __init__(self, stack: AsyncExitStack) -> None:
        self._stack, self._cleanups = stack, AsyncExitStack()
        stack.push_async_exit(self._cleanups)
        self._tasks: AsyncExitStack | None = None
        self._loops: list[Callable[[], Awaitable[None]]] = []

    def closes(self, close: Callable[[], Awaitable[object]]) -> None:
        """Register a cleanup. They run in reverse order, after all turns and loops have ended."""
        self._cleanups.push_async_callback(close)

    def runs(self, loop: Callable[[], Awaitable[None]]) -> None:
        """Register a background loop. It starts after recovery, and again whenever it fails."""
        if self._tasks:
            self._tasks.push_async_callback(end_task, asyncio.create_task(_keep_running(loop)))
        else:
            self._loops.append(loop)

    def begin(self) -> None:
        self._tasks = self._stack.push_async_exit(AsyncExitStack())
        for loop in self._loops:
            self.runs(loop)


async def _keep_running(loop: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await loop()
        except Exception:
            log.exception("A background job failed, and will be started again")
            await asyncio.sleep(30)

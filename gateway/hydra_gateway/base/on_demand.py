"""Something costly, such as a process: started at first need, shared, and stopped when idle."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Generic, TypeVar

from hydra_gateway.base.timing import wait_for_event

T = TypeVar("T")


class OnDemand(Generic[T]):
    def __init__(
        self,
        start: Callable[[AsyncExitStack], Awaitable[T]],
        idle: float,
        *,
        is_alive: Callable[[T], bool] = lambda started: True,
        is_busy: Callable[[T], bool] = lambda started: False,
        unclaimed: float = math.inf,
        is_expected: Callable[[], bool] = lambda: False,
    ) -> None:
        """`start` puts what stops it on the stack. One that is never used stops at `unclaimed`.

        While a use `is_expected`, a fresh one takes the place of one that stops for being idle.
        """
        self._is_expected = is_expected
        self._start, self._idle, self._is_alive = start, idle, is_alive
        self._is_busy, self._unclaimed = is_busy, min(unclaimed, idle)
        self._task: asyncio.Task[None] | None = None
        self._stopping: object = None
        self._ready: asyncio.Future[T] | None = None
        self._used = asyncio.Event()
        self.users = 0

    @property
    def running(self) -> bool:
        return self._ready is not None

    @property
    def current(self) -> T | None:
        """The one that has started, if any has. Looking does not count as using it."""
        return self._ready.result() if self._ready and self._ready.done() else None

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[T]:
        self.users += 1
        try:
            if self.current and not self._is_alive(self.current):
                self.discard(self.current)
            # One user's cancellation must not fail another's start.
            yield await asyncio.shield(self._ready or self._begin())
        finally:
            self.users -= 1
            self._used.set()

    def start_ahead(self) -> None:
        """Returns at once. If the start fails, the next lease tries again and says why."""
        if not self._ready:
            self._begin()

    def discard(self, broken: T) -> None:
        """Stop this one, so that the next lease starts another."""
        if self.current is broken:
            self._ready = None
            self._used.set()

    async def close(self) -> None:
        if self._task:
            if self._task is not self._stopping:  # Cut short, it would leave its process behind.
                self._task.cancel()
            await asyncio.wait([self._task])

    def _begin(self) -> "asyncio.Future[T]":
        self._ready = asyncio.Future()
        # Nobody may be waiting for it, and an error that is never read would be logged.
        self._ready.add_done_callback(lambda ready: ready.cancelled() or ready.exception())
        self._task = asyncio.create_task(self._run(self._ready, self._task))
        return self._ready

    async def _run(self, ready: "asyncio.Future[T]", previous: asyncio.Task[None] | None) -> None:
        async with AsyncExitStack() as cleanup:
            try:
                if previous:
                    cleanup.push_async_callback(asyncio.wait, [previous])  # Even if it is closed.
                    await asyncio.wait([previous])
                ready.set_result(await self._start(cleanup))
                await self._until_idle(ready)
            except Exception as error:
                ready.set_exception(error)
            finally:
                self._stopping = asyncio.current_task()
                ready.cancel()
                if self._ready is ready:
                    self._ready = None

    async def _until_idle(self, ready: "asyncio.Future[T]") -> None:
        patience = self._idle if self._is_expected() else self._unclaimed
        while self._ready is ready and self._is_alive(ready.result()):
            self._used.clear()
            await wait_for_event(self._used, patience)
            if not self._used.is_set() and not self.users and not self._is_busy(ready.result()):
                if self._is_expected():
                    self._begin()
                return
            patience = self._idle

"""Keeping OpenCode from loading a plugin that was written inside the sandbox.

It reads a folder's plugins, whatever it is told, at its first model call there and again at one
that comes after an hour with none. It would run them outside. So whenever that may happen, the
sandbox's jobs are held still and the plugins are taken off the disk.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager

from hydra_gateway.base.timing import MINUTE, Timing, end_task
from hydra_gateway.tools.workspace.worktree import Worktree

_SURELY_LOADED = 20 * MINUTE
"""After a tool call has begun. The rest of the hour is for the model call that made it."""


class PluginGuard:
    def __init__(
        self,
        worktree: Worktree | None,
        paused: Callable[[], AbstractContextManager[None]],
        timing: Timing,
    ) -> None:
        self._worktree, self._paused, self._timing = worktree, paused, timing
        self._pause: ExitStack | None = None
        self._calls, self._safe_until = 0, 0.0

    @asynccontextmanager
    async def guarding(self) -> AsyncIterator[None]:
        """For the whole of a prompt."""
        watch = asyncio.create_task(self._watch())
        try:
            await self._secure()
            yield
        finally:
            self._calls += 1  # So that nothing pauses it again.
            self._release()
            await end_task(watch)

    @asynccontextmanager
    async def call(self, *, by_the_model: bool = True) -> AsyncIterator[None]:
        """Let the sandbox run for one use of it."""
        if by_the_model and not self._calls:
            self._safe_until = self._timing.now() + _SURELY_LOADED
        self._calls += 1
        self._release()
        try:
            yield
        finally:
            self._calls -= 1
            await self._secure()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(MINUTE)
            if not self._calls:
                await self._secure()

    async def _secure(self) -> None:
        if not (worktree := self._worktree):
            return
        if not self._calls and not self._pause and self._timing.now() >= self._safe_until:
            self._pause = ExitStack()
            self._pause.enter_context(self._paused())
        if worktree.shows_agent_config:
            await asyncio.to_thread(worktree.snapshot)

    def _release(self) -> None:
        if pause := self._pause:
            self._pause = None
            pause.close()

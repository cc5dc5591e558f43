"""HTTP clients of one connection each, lent to one call at a time.

httpx's own pool looks over all its connections whenever a call starts or ends, and over all of
them again for each idle one. With many calls at once, that costs more than making them.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

import httpx

from hydra_channels.tls import tls_context

Client = TypeVar("Client")

_MOST_IDLE = 16
_KEPT_SECONDS = 55
"""Long enough for a person to answer, which httpx's five are not. Many servers hang up at 60."""


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Each call to these APIs stands alone, and looking for cookies is a tenth of its cost."""


class _Client(httpx.AsyncClient):
    cookies: Any = _NoCookies()


def new_client() -> httpx.AsyncClient:
    """A client with no defaults of its own: each request brings its headers and timeouts."""
    return _Client(verify=tls_context(), limits=httpx.Limits(keepalive_expiry=_KEPT_SECONDS))


class HttpPool(Generic[Client]):
    def __init__(
        self, make: Callable[[], Client], close: Callable[[Client], Awaitable[None]], most: int
    ) -> None:
        self._make, self._close = make, close
        self._slots = asyncio.Semaphore(most)
        self._idle: list[tuple[Client, float]] = []
        self._closed = False

    @asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Client]:
        """Lend the client used last, whose connection is the likeliest to be open still."""
        async with self._slots:
            # By the wall clock, since httpx's stands still in sleep, which no connection outlives.
            while self._idle and time.time() - self._idle[-1][1] > _KEPT_SECONDS:
                await self._close(self._idle.pop()[0])
            client = self._idle.pop()[0] if self._idle else self._make()
            try:
                yield client
            finally:
                if self._closed or len(self._idle) >= _MOST_IDLE:
                    await self._close(client)
                else:
                    self._idle.append((client, time.time()))

    async def close(self) -> None:
        """Close the idle clients. One that is lent is closed when it comes back."""
        self._closed = True
        while self._idle:
            await self._close(self._idle.pop()[0])

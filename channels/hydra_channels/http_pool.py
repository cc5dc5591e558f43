"""HTTP clients of one connection each, lent to one call at a time.

httpx's own pool looks over all its connections whenever a call starts or ends, which adds up with
many calls at once. It also keeps them through the machine's sleep.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx

from hydra_channels.http_transport import DirectTransport
from hydra_channels.tls import tls_context

_MOST_IDLE = 16
_KEPT_SECONDS = 55
"""Long enough for a person to answer, which httpx's five are not. Many servers hang up at 60."""
_LIMITS = httpx.Limits(keepalive_expiry=_KEPT_SECONDS)


class PlainClient(httpx.AsyncClient):
    """For one call at a time."""

    def __init__(self, timeout: float | httpx.Timeout | None = None) -> None:
        super().__init__(verify=tls_context(), limits=_LIMITS, timeout=timeout)

    def _init_transport(self, *_: Any, **__: Any) -> httpx.AsyncBaseTransport:
        """Passing a transport to the client would make it ignore the environment's proxies."""
        return DirectTransport()

    async def send(
        self, request: httpx.Request, *, stream: bool = False, **_: Any
    ) -> httpx.Response:
        """Skip cookies, redirects and hooks, which cost time and which these APIs do not need."""
        if request.url.userinfo:  # The client turns it into a header.
            return await super().send(request, stream=stream)
        response = await self._transport_for_url(request.url).handle_async_request(request)
        response.request = request
        if not stream:
            async with aclosing(response):
                await response.aread()
        return response


class HttpPool:
    """Its clients have no defaults of their own: each request brings its headers and timeouts."""

    def __init__(self, most: int) -> None:
        self._slots = asyncio.Semaphore(most)
        self._idle: list[tuple[httpx.AsyncClient, float]] = []
        self._closed = False

    @asynccontextmanager
    async def borrowed(self) -> AsyncIterator[httpx.AsyncClient]:
        """Lend the client used last, whose connection is the likeliest to be open still."""
        async with self._slots:
            # By the wall clock, since httpx's stands still in sleep, which no connection outlives.
            while self._idle and time.time() - self._idle[-1][1] > _KEPT_SECONDS:
                await self._idle.pop()[0].aclose()
            client = self._idle.pop()[0] if self._idle else PlainClient()
            try:
                yield client
            finally:
                if self._closed or len(self._idle) >= _MOST_IDLE:
                    await client.aclose()
                else:
                    self._idle.append((client, time.time()))

    async def close(self) -> None:
        """Close the idle clients. One that is lent is closed when it comes back."""
        self._closed = True
        while self._idle:
            await self._idle.pop()[0].aclose()

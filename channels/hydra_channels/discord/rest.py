"""The HTTP client for writing, which outlives any one socket."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from discord.http import HTTPClient, Route

from hydra_channels.discord.errors import translated
from hydra_channels.protocol import SlowDown, Unavailable
from hydra_channels.tls import tls_context

LONGEST_WAIT = 30.0
"""The library waits this long at most for a rate limit that it sees coming."""


def connector() -> aiohttp.TCPConnector:
    return aiohttp.TCPConnector(ssl=tls_context())


def proxy() -> str | None:
    """The environment's proxy for Discord. The library looks for none, and cannot use SOCKS."""
    api, proxies = urlsplit(Route.BASE), getproxies()
    found = proxies.get(api.scheme) or proxies.get("all")
    if not found or found.startswith("socks") or proxy_bypass(api.hostname or ""):
        return None
    return found if "://" in found else f"http://{found}"


class Rest:
    def __init__(self, token: str) -> None:
        self._token = token
        self._http: HTTPClient | None = None
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def calling(self, seconds: float = 45) -> AsyncIterator[HTTPClient]:
        async with translated(seconds):
            yield self._http or await self._open()

    async def close(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.close()

    async def _open(self) -> HTTPClient:
        async with self._opening:
            if self._http:
                return self._http
            trace = aiohttp.TraceConfig()
            trace.on_request_end.append(_leave_retrying_to_the_caller)
            http = HTTPClient(
                asyncio.get_running_loop(),
                connector(),
                proxy=proxy(),
                http_trace=trace,
                max_ratelimit_timeout=LONGEST_WAIT,
            )
            try:
                await http.static_login(self._token)
            except BaseException:
                await http.close()
                raise
            self._http = http
            return http


async def _leave_retrying_to_the_caller(
    _session: object, _context: object, call: aiohttp.TraceRequestEndParams
) -> None:
    """Keep the library from retrying a call.

    It would sleep and repeat it, with text that is out of date by then.
    """
    response = call.response
    if response.status != 429 and response.status < 500:
        return
    response.close()
    if response.status != 429:
        raise Unavailable(f"Discord answered HTTP {response.status}")
    try:
        seconds = float(response.headers["Retry-After"])
    except (KeyError, ValueError):
        seconds = LONGEST_WAIT
    raise SlowDown(seconds)

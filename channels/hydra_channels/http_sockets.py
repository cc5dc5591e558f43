"""A connection to a web server, as bytes. It fails with httpx's errors."""

import asyncio
import os
import select
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import httpx
from aiohappyeyeballs import start_connection

from hydra_channels.tls import tls_context

_PORTS = {"http": 80, "https": 443}
_MOST_UNSENT, _MOST_UNREAD = 2**16, 2**18
_NEXT_ADDRESS_SECONDS = 0.25  # So that a broken IPv6 route does not hold up IPv4.

SSLProtocol.max_size = 2**15  # A buffer that each connection holds. It is 256 KB by default.


class Socket(asyncio.Protocol):
    """A small write is held until the next read, so that a request goes out in one piece."""

    def __init__(self) -> None:
        self._unsent, self._unread = b"", b""
        self._has_room, self._is_open = True, True
        self._failure: Exception | None = None
        self._changed = asyncio.Event()

    async def read(self, seconds: float | None) -> bytes:
        """All that has come, which is nothing once the server has hung up."""
        self._send()
        if not self._unread and self._is_open:
            self._transport.resume_reading()
            await self._until(lambda: self._unread, seconds, httpx.ReadTimeout)
        if self._failure and not self._unread:
            raise httpx.ReadError(str(self._failure))
        data, self._unread = self._unread, b""
        return data

    async def write(self, data: bytes, seconds: float | None) -> None:
        """If the server hangs up, the rest is dropped. Its refusal may be there to read."""
        for start in range(0, len(data), _MOST_UNSENT):
            self._unsent += data[start : start + _MOST_UNSENT]
            if len(self._unsent) >= _MOST_UNSENT:
                self._send()
                await asyncio.sleep(0)  # A long upload must not hold up the event loop.
                await self._until(lambda: self._has_room, seconds, httpx.WriteTimeout)

    def is_quiet(self) -> bool:
        """False if the server has spoken or hung up, even if the event loop has not seen it."""
        if self._unread or not self._is_open or self._transport.is_closing():
            return False
        poll = select.poll()
        poll.register(self._transport.get_extra_info("socket"), select.POLLIN)
        return not poll.poll(0)

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._is_secure = transport.get_extra_info("sslcontext") is not None
        # With more, the end of a slow upload would use up the time to read.
        self._transport.set_write_buffer_limits(_MOST_UNSENT)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MOST_UNREAD:
            self._transport.pause_reading()
        self._changed.set()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._is_open:
            return
        self._is_open, self._failure = False, exc
        self._changed.set()
        if exc and not self._is_secure:  # A failed write ends reading, but a refusal may have come.
            with suppress(OSError):
                number = self._transport.get_extra_info("socket").fileno()
                self._unread += os.read(number, _MOST_UNREAD)

    def pause_writing(self) -> None:
        self._has_room = False

    def resume_writing(self) -> None:
        self._has_room = True
        self._changed.set()

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, b""
        if unsent and self._is_open:
            self._transport.write(unsent)

    async def _until(
        self, is_ready: Callable[[], object], seconds: float | None, late: type[httpx.HTTPError]
    ) -> None:
        try:
            async with asyncio.timeout(seconds):
                while self._is_open and not is_ready():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise late("No answer in time") from None


async def connect(url: httpx.URL, seconds: float | None) -> Socket:
    if url.scheme not in _PORTS or (port := url.port or _PORTS[url.scheme]) not in range(2**16):
        raise httpx.UnsupportedProtocol("It is not a web address")
    tls: dict[str, Any] = {}
    if url.scheme == "https":
        tls = {"ssl": tls_context(), "server_hostname": url.raw_host.decode().removesuffix(".")}
    try:
        async with asyncio.timeout(seconds):
            addresses = await _addresses(url.raw_host, port)
            # asyncio can try several addresses too, but leaves a socket open if it is cancelled.
            first = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
            _, made = await asyncio.get_running_loop().create_connection(Socket, sock=first, **tls)
    except TimeoutError:
        raise httpx.ConnectTimeout("No answer in time") from None
    except (ssl.SSLError, socket.gaierror) as error:
        raise httpx.ConnectError(str(error.strerror)) from error
    except OSError as error:  # Its own words list each address that was tried.
        reason = os.strerror(error.errno) if error.errno else "No connection could be made"
        raise httpx.ConnectError(reason) from error
    return made


async def _addresses(host: bytes, port: int) -> list[Any]:
    try:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:  # Only a name needs a thread.
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)

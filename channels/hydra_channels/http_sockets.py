"""httpcore's sockets, straight on asyncio.

Its own go through AnyIO, and send a request's head and body apart. That costs a packet and several
passes of the event loop for each call.
"""

import asyncio
import os
import select
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Self, cast

import httpcore
from aiohappyeyeballs import start_connection

_MOST_UNSENT, _MOST_UNREAD = 2**16, 2**18
_NEXT_ADDRESS_SECONDS = 0.25  # So that a broken IPv6 route does not hold up IPv4.

SSLProtocol.max_size = 2**15  # A buffer that each connection holds. It is 256 KB by default.


class Sockets(httpcore.AsyncNetworkBackend):
    async def connect_tcp(  # type: ignore[override]
        self, host: str, port: int, timeout: float | None = None, **unused: object
    ) -> httpcore.AsyncNetworkStream:
        async with _connecting(timeout):
            addresses = await _addresses(host.encode(), port)
            # asyncio can try several addresses too, but leaves a socket open if it is cancelled.
            first = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
            _, stream = await asyncio.get_running_loop().create_connection(_Socket, sock=first)
        return stream


class _Socket(asyncio.Protocol, httpcore.AsyncNetworkStream):
    """A small write is held until the next read, so that a request goes out in one piece."""

    def __init__(self) -> None:
        self._unsent, self._unread = b"", bytearray()
        self._has_room, self._is_open = True, True
        self._failure: Exception | None = None
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MOST_UNREAD:
            self._transport.pause_reading()
        self._changed.set()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._is_open:
            self._is_open, self._failure = False, exc
            self._changed.set()

    def pause_writing(self) -> None:
        self._has_room = False

    def resume_writing(self) -> None:
        self._has_room = True
        self._changed.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._send()
        if not self._unread:
            if self._is_open:
                self._transport.resume_reading()
            await self._until(lambda: self._unread, timeout, httpcore.ReadTimeout)
        if self._failure and not self._unread:
            raise httpcore.ReadError(self._failure)
        data = bytes(self._unread[:max_bytes])
        del self._unread[:max_bytes]
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _MOST_UNSENT):
            self._unsent += buffer[start : start + _MOST_UNSENT]
            if len(self._unsent) >= _MOST_UNSENT:
                self._send()
                await asyncio.sleep(0)  # A long upload must not hold up the event loop.
                await self._until(lambda: self._has_room, timeout, httpcore.WriteTimeout)
                if not self._is_open:
                    raise httpcore.WriteError(self._failure)

    async def aclose(self) -> None:
        self._transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> Self:
        async with _connecting(timeout):
            secure = await asyncio.get_running_loop().start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
            if not secure:
                raise ConnectionResetError
        secure.set_write_buffer_limits(_MOST_UNSENT)  # Or an upload would use up the time to read.
        self._transport = secure
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._is_spent() if info == "is_readable" else self._transport.get_extra_info(info)

    def _is_spent(self) -> bool:
        """Whether the server has spoken or hung up between calls, even if the loop has not seen."""
        if self._unread or not self._is_open or self._transport.is_closing():
            return True
        poll = select.poll()
        poll.register(self._transport.get_extra_info("socket"), select.POLLIN)
        return bool(poll.poll(0))

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, b""
        if unsent and self._is_open:
            self._transport.write(unsent)

    async def _until(
        self, is_ready: Callable[[], object], seconds: float | None, too_late: type[Exception]
    ) -> None:
        try:
            async with asyncio.timeout(seconds):
                while self._is_open and not is_ready():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise too_late from None


async def _addresses(host: bytes, port: int) -> list[Any]:
    try:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:  # Only a name needs a thread.
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)


@asynccontextmanager
async def _connecting(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise httpcore.ConnectTimeout("No answer in time") from None
    except (ssl.SSLError, socket.gaierror) as error:
        raise httpcore.ConnectError(error.strerror) from error
    except OSError as error:  # Its own words list each address that was tried.
        reason = os.strerror(error.errno) if error.errno else "No connection could be made"
        raise httpcore.ConnectError(reason) from error

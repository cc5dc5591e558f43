"""A transport for httpx that has one connection, and reads answers with httptools.

httpx's own parses in Python, and adds about a fifth to a chat turn's CPU.
"""

import re
from collections.abc import AsyncIterator

import httpx
from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from hydra_channels.http_sockets import Socket, connect

_LONGEST_HEAD = 2**18
_LINE_BREAK = re.compile(rb"[\0\r\n]")
_FRAMING = (b"content-length", b"transfer-encoding")


class DirectTransport(httpx.AsyncBaseTransport):
    """For one call at a time: a GET, or a POST whose length is known."""

    def __init__(self) -> None:
        self._origin: object = None
        self._last: _Answer | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        head, seconds = _head(request), request.extensions.get("timeout", {})
        socket = await self._socket_to(request.url, seconds.get("connect"))
        answer = self._last = _Answer(socket, seconds.get("read"))
        try:
            await socket.write(head, seconds.get("write"))
            assert isinstance(request.stream, httpx.AsyncByteStream)
            async for part in request.stream:
                await socket.write(part, seconds.get("write"))
            return await answer.response()
        except BaseException:
            await answer.aclose()
            raise

    async def aclose(self) -> None:
        if self._last:
            self._last.socket.close()

    async def _socket_to(self, url: httpx.URL, seconds: float | None) -> Socket:
        last, origin = self._last, (url.scheme, url.raw_host, url.port)
        if last and last.leaves_socket_usable and origin == self._origin and last.socket.is_quiet():
            return last.socket
        await self.aclose()
        self._last, self._origin = None, origin
        return await connect(url, seconds)


def _head(request: httpx.Request) -> bytes:
    assert "transfer-encoding" not in request.headers
    lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    lines += map(b": ".join, request.headers.raw)
    if any(map(_LINE_BREAK.search, lines)):
        raise httpx.LocalProtocolError("A header, such as a key, has a line break in it")
    return b"\r\n".join((*lines, b"\r\n"))


class _Answer(httpx.AsyncByteStream):
    """The parser calls the methods whose names begin with `on_`."""

    def __init__(self, socket: Socket, seconds: float | None) -> None:
        self.socket, self._seconds = socket, seconds
        self.leaves_socket_usable = self._is_whole = False
        self._status, self._reason = 0, b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []
        self._parser = HttpResponseParser(self)
        # Slips of small servers that other clients forgive.
        self._parser.set_dangerous_leniencies(
            lenient_chunked_length=True,
            lenient_headers=True,
            lenient_keep_alive=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    async def response(self) -> httpx.Response:
        size = 0
        while not self._status:
            if size > _LONGEST_HEAD:
                raise httpx.RemoteProtocolError("The answer's headers are too long")
            size += await self._read()
        extensions = {"reason_phrase": self._reason}
        return httpx.Response(
            self._status, headers=self._headers, stream=self, extensions=extensions
        )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._body or not self._is_whole:
            if self._body:
                parts, self._body = self._body, []
                yield b"".join(parts)
            else:
                await self._read()

    async def aclose(self) -> None:
        vars(self).pop("_parser", None)  # Or the two would keep each other until a collection.
        if not self.leaves_socket_usable:
            self.socket.close()

    def on_message_begin(self) -> None:
        if self._is_whole:
            raise ValueError("An answer that nothing asked for")
        self._reason, self._headers = b"", []

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            self._headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # The real one follows any other.
            self._status = status

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        self._is_whole = bool(self._status)
        self.leaves_socket_usable = self._is_whole and self._parser.should_keep_alive()

    async def _read(self) -> int:
        if not (data := await self.socket.read(self._seconds)):
            if not self._status or any(name.lower() in _FRAMING for name, _ in self._headers):
                raise httpx.RemoteProtocolError("The server hung up before the end of its answer")
            self._is_whole = True
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade) as error:
            self.leaves_socket_usable = False
            if not self._is_whole:
                raise httpx.RemoteProtocolError(f"The answer is not HTTP: {error}") from None
        return len(data)

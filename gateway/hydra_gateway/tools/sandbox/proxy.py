"""The HTTP proxy that is a sandbox's only way to the network."""

import asyncio
import logging
import re
import secrets
import socket
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from urllib.parse import unquote_to_bytes, urlsplit

import h11

from hydra_channels.frozen import frozen
from hydra_gateway.tools.sandbox.addresses import (
    LOOPBACK,
    Destination,
    Resolver,
    look_up,
    own_addresses,
    parse_destination,
    permitted_addresses,
    users_proxy,
)

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 128
_CHUNK_BYTES = 2**16
_HEADER_SECONDS = _CONNECT_SECONDS = _CLOSE_SECONDS = 30
_ADDRESS_SECONDS = _LOOKUP_SECONDS = 10
# Behind a proxy there is often no name server to answer, and every connection waits this long.
_PROXIED_LOOKUP_SECONDS = 3
_HALF_CLOSED_SECONDS = 300
_URL = re.compile(r"(?i:http)://(?:[^/?#@]*@)?([^/?#@]+)([^#]*)")
_FRAMING = {b"content-length", b"transfer-encoding"}
_ONE_HOP = {b"connection", b"host", b"keep-alive", b"te", b"upgrade"}
_Headers = list[tuple[bytes, bytes]]


class Refused(Exception):
    """A connection may not be made. The text goes to the client."""

    status = 403


class _Failed(Refused):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


@frozen
class _Peer:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def write(self, data: bytes | None) -> None:
        self.writer.write(data or b"")
        await self.writer.drain()

    async def receive(self, http: h11.Connection) -> object:
        while (event := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event

    async def discard(self) -> None:
        while await self.reader.read(_CHUNK_BYTES):
            pass

    @asynccontextmanager
    async def closing(self) -> AsyncIterator[None]:
        try:
            yield
            self.writer.close()
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.writer.wait_closed()
        except BaseException:
            self.writer.transport.abort()
            raise


class Proxy:
    """Each connection carries one tunnel or one request, so it reaches one host only.

    `permit` raises Refused, or returns. The connection is held for as long as that takes.
    """

    def __init__(
        self,
        permit: Callable[[Destination], Awaitable[None]],
        variables: Mapping[str, str],
        password: str | None,
        resolve: Resolver = look_up,
    ) -> None:
        self._permit, self._variables, self._resolve = permit, variables, resolve
        self._login = b64encode(f"hydra:{password}".encode()) if password else None

    async def serve(self, listener: socket.socket) -> None:
        """Until cancelled, which ends every connection."""
        await _accept(listener, self._answer)

    async def _answer(self, client: _Peer) -> None:
        http = h11.Connection(h11.SERVER, _CHUNK_BYTES)
        try:
            async with asyncio.timeout(_HEADER_SECONDS):
                request = await client.receive(http)
            if isinstance(request, h11.Request):
                self._check_login(request)
                await self._carry(client, http, request)
        except h11.RemoteProtocolError as error:
            if http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
                raise
            if http.their_state is h11.ERROR:
                failure = _Failed(error.error_status_hint, "The request is not valid HTTP.")
            else:
                failure = _Failed(502, "The server gave no valid answer.")
            await _refuse(client, failure)
        except Refused as refusal:
            await _refuse(client, refusal)
        client.writer.write_eof()
        with suppress(TimeoutError):  # Closing with input unread would reset, and lose the answer.
            await asyncio.wait_for(client.discard(), 2)

    def _check_login(self, request: h11.Request) -> None:
        kind, _, login = dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")
        if self._login and not (
            kind.lower() == b"basic" and secrets.compare_digest(login.strip(), self._login)
        ):
            raise _Failed(407, "Use the login that is in HTTP_PROXY.")

    async def _carry(self, client: _Peer, http: h11.Connection, request: h11.Request) -> None:
        if request.method.upper() == b"TRACE":  # The user's proxy would echo their login.
            raise Refused("TRACE is not supported.")
        target, tunnel = request.target.decode(), request.method == b"CONNECT"
        url = None if tunnel else _URL.fullmatch(target)
        own = await asyncio.to_thread(own_addresses)
        try:
            destination = parse_destination(url[1] if url else target, 80 if url else 0, own)
        except ValueError:
            destination = None
        if not destination or not (url or tunnel):
            raise _Failed(400, "Ask for an http:// URL, or CONNECT to a host and port.")
        scheme = "https" if tunnel and destination.port != 80 else "http"
        proxy = users_proxy(destination, scheme, self._variables)

        async def resolve(name: str) -> Sequence[str]:
            async with asyncio.timeout(_PROXIED_LOOKUP_SECONDS if proxy else _LOOKUP_SECONDS):
                return await self._resolve(name)

        addresses = await permitted_addresses(destination, self._permit, resolve, own)
        if proxy:
            server, login = await self._connect_to_proxy(proxy)
        elif addresses:
            server, login = await _connect(addresses, destination.port), []
        else:
            raise _Failed(502, f"The name {destination.host} was not found.")
        async with server.closing():
            if url:
                host = destination.authority.removesuffix(":80")
                path = (f"http://{host}/" if proxy else "/") + url[2].removeprefix("/")
                headers = [(b"Host", host.encode()), *login, *_passed_on(request)]
                onward = h11.Request(method=request.method, target=path, headers=headers)
                await _exchange(client, http, server, onward)
            else:
                early = await _open_tunnel(server, destination, login) if proxy else b""
                await client.write(b"HTTP/1.1 200 Connection established\r\n\r\n" + early)
                await server.write(http.trailing_data[0])
                await _relay(client, server)

    async def _connect_to_proxy(self, url: str) -> tuple[_Peer, _Headers]:
        """With the header for its login. No error quotes `url`, which holds the password."""
        try:
            parts = urlsplit(url)
            port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise Refused("The proxy in Hydra's settings is not a valid URL.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Refused(
                "The sandbox can only use an http:// or https:// proxy. "
                "Set HTTP_PROXY and HTTPS_PROXY to one in Hydra's settings."
            )
        login = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
        headers = [(b"Proxy-Authorization", b"Basic " + login)] if "@" in parts.netloc else []
        trusted = (self._variables.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        try:
            tls = await asyncio.to_thread(_tls, *trusted) if parts.scheme == "https" else None
            async with asyncio.timeout(_CONNECT_SECONDS):
                return _Peer(*await asyncio.open_connection(parts.hostname, port, ssl=tls)), headers
        except OSError as error:
            raise _Failed(502, f"Hydra cannot reach its own proxy: {_reason(error)}") from None


async def forward(listener: socket.socket, port: int) -> None:
    """Relay each connection to the user's own server on this loopback port, until cancelled."""

    async def carry(client: _Peer) -> None:
        server = await _connect(LOOPBACK, port)
        async with server.closing():
            await _relay(client, server)

    await _accept(listener, carry)


async def _accept(listener: socket.socket, handle: Callable[[_Peer], Awaitable[None]]) -> None:
    """Connections beyond the limit wait their turn in the listener's queue."""
    loop, room = asyncio.get_running_loop(), asyncio.Semaphore(MOST_CONNECTIONS)

    async def run(connection: socket.socket) -> None:
        try:
            # asyncio does this only for a socket that names its protocol.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client = _Peer(*await asyncio.open_connection(sock=connection))
            async with client.closing():
                await handle(client)
        except (OSError, Refused, h11.ProtocolError) as error:
            log.debug("A sandbox's connection ended: %s", type(error).__name__)
        except Exception:
            log.exception("A sandbox's connection failed")
        finally:
            room.release()

    listener.setblocking(False)
    async with asyncio.TaskGroup() as connections:
        while await room.acquire():
            try:
                connections.create_task(run((await loop.sock_accept(listener))[0]))
            except OSError:  # Out of descriptors for now, or the client has gone.
                room.release()
                if listener.fileno() < 0:
                    return
                await asyncio.sleep(0.1)


async def _connect(addresses: Sequence[str], port: int) -> _Peer:
    failure: OSError = TimeoutError()
    with suppress(TimeoutError):
        async with asyncio.timeout(_CONNECT_SECONDS):
            for address in addresses:
                try:
                    async with asyncio.timeout(_ADDRESS_SECONDS):
                        return _Peer(*await asyncio.open_connection(address, port))
                except OSError as error:
                    failure = error
    raise _Failed(502, f"Could not connect: {_reason(failure)}")


async def _open_tunnel(proxy: _Peer, destination: Destination, login: _Headers) -> bytes:
    """Returns what the far end has sent already."""
    http, target = h11.Connection(h11.CLIENT, _CHUNK_BYTES), destination.authority.encode()
    request = h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *login])
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await proxy.write(http.send(request))
            while not isinstance(response := await proxy.receive(http), h11.Response):
                pass
    except OSError as error:
        raise _Failed(502, f"Hydra's own proxy did not answer: {_reason(error)}") from None
    if response.status_code >= 300:
        raise _Failed(502, f"Hydra's own proxy answered {response.status_code} for {destination}.")
    return http.trailing_data[0]


async def _exchange(
    client: _Peer, inner: h11.Connection, server: _Peer, request: h11.Request
) -> None:
    """Both ways at once, since a server may answer before the body: with 100 Continue, or a no."""
    outer = h11.Connection(h11.CLIENT, _CHUNK_BYTES)

    async def upload() -> None:
        with suppress(ConnectionError):  # The answer may still be there to read.
            await server.write(outer.send(request))
            while isinstance(event := await client.receive(inner), h11.Data):
                await server.write(outer.send(event))
            await server.write(outer.send(h11.EndOfMessage()))
        await client.discard()

    async def download() -> None:
        while not isinstance(head := await server.receive(outer), h11.Response):
            if isinstance(head, h11.InformationalResponse) and head.status_code == 100:
                await client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if head.status_code == 407:
            raise _Failed(502, "Hydra's own proxy answered 407. Check the login in its settings.")
        passed = _passed_on(head)
        response = h11.Response(status_code=head.status_code, reason=head.reason, headers=passed)
        await client.write(inner.send(response))
        while isinstance(event := await server.receive(outer), h11.Data):
            await client.write(inner.send(event))
        await client.write(inner.send(h11.EndOfMessage()))

    await _until_one_ends(upload(), download())


async def _relay(one: _Peer, other: _Peer) -> None:
    ended: set[_Peer] = set()

    async def copy(source: _Peer, target: _Peer) -> None:
        while data := await source.reader.read(_CHUNK_BYTES):
            await target.write(data)
        ended.add(source)
        # TLS cannot close one direction alone.
        if len(ended) < 2 and target.writer.can_write_eof():
            target.writer.write_eof()
            await asyncio.sleep(_HALF_CLOSED_SECONDS)

    await _until_one_ends(copy(one, other), copy(other, one))


async def _until_one_ends(*work: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def _passed_on(message: h11.Request | h11.Response) -> _Headers:
    named = b",".join(value for name, value in message.headers if name == b"connection")
    dropped = _ONE_HOP | ({name.strip() for name in named.lower().split(b",")} - _FRAMING)
    if b"transfer-encoding" in dict(message.headers):
        dropped.add(b"content-length")
    kept = [
        (name, value)
        for name, value in message.headers.raw_items()
        if name.lower() not in dropped and not name.lower().startswith(b"proxy-")
    ]
    return [*kept, (b"Connection", b"close")]


async def _refuse(client: _Peer, refusal: Refused) -> None:
    body = f"{refusal}\n".encode(errors="replace")
    # Of a refused CONNECT, tools show the status line at most.
    reason = re.sub(r"[^!-~]+", " ", str(refusal))[:300]
    challenge = 'Proxy-Authenticate: Basic realm="Hydra"\r\n' if refusal.status == 407 else ""
    head = (
        f"HTTP/1.1 {refusal.status} {reason}\r\n{challenge}Connection: close\r\n"
        f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    await client.write(head.encode() + body)


def _reason(error: OSError) -> str:
    return error.strerror or str(error) or "it took too long."


@cache
def _tls(file: str | None, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)

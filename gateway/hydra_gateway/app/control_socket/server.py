"""Answering the socket: one request a connection, from this user only."""

import asyncio
import json
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.app.control_socket.peers import is_started_by_hydra, peer_of
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.socket_client import LONGEST_LINE, address_of, encoded, socket_path

log = logging.getLogger(__name__)

_MOST_CLIENTS = 32
_SECONDS_TO_ASK = 10


class Refusal(Exception):
    """A refused request. The client prints the text."""


@frozen
class Call:
    arguments: Mapping[str, Any]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    """The connection, with `reader`, for a handler that holds a longer exchange."""

    def text(self, name: str) -> str:
        if not isinstance(value := self.arguments.get(name, ""), str):
            raise Refusal(f"The argument {name} must be text.")
        return value


@frozen
class Handler:
    answer: Callable[[Call], Awaitable[Mapping[str, object]]]
    open_to_agents: bool = False
    """Whether a process that Hydra started may ask."""


class Server:
    def __init__(
        self, settings: Settings, requests: Mapping[str, Handler], children: Children
    ) -> None:
        """Bind the socket at once, so no client is turned away. Needs the home's lock held."""
        self._home, self._requests, self._children = settings.home, requests, children
        self._clients: set[asyncio.Task[None]] = set()
        self._socket = socket.socket(socket.AF_UNIX)
        path = socket_path(self._home)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.unlink(missing_ok=True)
            with address_of(self._home) as address:
                self._socket.bind(address)
            path.chmod(0o600)
            self._socket.listen()
        except OSError as error:
            self._socket.close()
            log.warning("hydra-bot status, chat and send will not work: %s: %s", path, error)

    async def run(self) -> None:
        if self._socket.fileno() < 0:
            return
        server = await asyncio.start_unix_server(self._take, sock=self._socket, limit=LONGEST_LINE)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            for client in self._clients:
                client.cancel()
            await asyncio.gather(*self._clients, return_exceptions=True)

    async def close(self) -> None:
        self._socket.close()
        with suppress(OSError):
            socket_path(self._home).unlink()

    def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._clients) >= _MOST_CLIENTS:
            writer.write(encoded({"error": "Hydra has too many clients. Try again."}))
            writer.close()
            return
        client = asyncio.create_task(self._serve(reader, writer))
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)
        client.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            writer.write(encoded({"result": await self._answer(reader, writer)}))
        except Refusal as refusal:
            writer.write(encoded({"error": str(refusal)}))
        except (ConnectionError, TimeoutError):
            pass
        except Exception:
            log.exception("A request over the socket failed")
            writer.write(encoded({"error": "Hydra failed to handle that; see its log."}))

    async def _answer(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Mapping[str, object]:
        try:
            peer = peer_of(writer.get_extra_info("socket"))
        except OSError:  # macOS no longer knows the process of a client that has hung up.
            raise ConnectionError from None
        if peer.uid != os.geteuid():
            raise Refusal("This Hydra belongs to another user.")
        try:
            async with asyncio.timeout(_SECONDS_TO_ASK):
                request = json.loads(await reader.readline())
            name, arguments = str(request["name"]), dict(request["arguments"])
        except (ValueError, KeyError, TypeError):
            raise Refusal("That is not a request.") from None
        if not (handler := self._requests.get(name)):
            raise Refusal("The running Hydra does not know that request. Restart it.")
        if not handler.open_to_agents and is_started_by_hydra(peer.pid, self._children):
            log.warning("Refused %s to process %d, which Hydra started", name, peer.pid)
            raise Refusal(f"A program that Hydra started may not use {name}.")
        return await handler.answer(Call(arguments, reader, writer))

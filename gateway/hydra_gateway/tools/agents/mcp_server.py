"""The `hydra` MCP server: tools only, over streamable HTTP on loopback, inside the daemon.

The `mcp` library would bring a web framework, and its import time, for these four methods.
"""

import asyncio
import itertools
import json
import secrets
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

import h11

from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.tools.agents.prompt import Prompt
from hydra_gateway.tools.agents.toolbox import ToolFailed, Tools

NAME = "hydra"
_PROTOCOLS = ("2025-03-26", "2025-06-18", "2025-11-25")
_LONGEST_REQUEST = 32 * 2**20
_REQUEST_SECONDS = 30
_KEEP_ALIVE_SECONDS = 15
_META = {"anthropic/alwaysLoad": True}  # Or Claude Code has to search for each before using it.
_ENDED = "The turn has ended."

Json = dict[str, Any]


@dataclass
class Endpoint:
    """What one token reaches: a session's tools, and only while its prompt runs."""

    url: str
    token: str = field(repr=False)
    tools: Tools = field(default_factory=dict)
    prompt: Prompt | None = None
    calls: dict[str, asyncio.Task[Json]] = field(default_factory=dict)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


def listing(tools: Tools) -> list[Json]:
    about = ((name, tool.definition) for name, tool in tools.items())
    return [
        {"name": name, "description": it.description, "inputSchema": it.parameters, "_meta": _META}
        for name, it in about
    ]


class McpServer:
    def __init__(self) -> None:
        self._endpoints: dict[str, Endpoint] = {}

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        # Kept, since a turn may still be opening its session when the agent dies and this closes.
        self._port = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        self._server.close()

    def add(self) -> Endpoint:
        token = secrets.token_urlsafe(24)
        self._endpoints[token] = Endpoint(f"http://127.0.0.1:{self._port}/mcp", token)
        return self._endpoints[token]

    def remove(self, endpoint: Endpoint) -> None:
        self._endpoints.pop(endpoint.token, None)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, h11.ProtocolError):
            exchange = _Exchange(reader, writer)
            if not isinstance(head := await exchange.receive(), h11.Request):
                return
            token = dict(head.headers).get(b"authorization", b"").removeprefix(b"Bearer ")
            if not (endpoint := self._endpoints.get(token.decode(errors="replace"))):
                exchange.respond(403)  # On 401 a client would look for an OAuth server.
            elif head.method != b"POST":
                exchange.respond(405)
            else:
                await _handle(exchange, endpoint)


class _Exchange:
    """One request and its response."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def receive(self) -> object:
        async with asyncio.timeout(_REQUEST_SECONDS):
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self.reader.read(2**16))
        return event

    async def body(self) -> bytearray:
        body = bytearray()
        while isinstance(event := await self.receive(), h11.Data):
            body += event.data
            if len(body) > _LONGEST_REQUEST:
                raise ValueError
        return body

    def respond(self, status: int, message: Json | None = None) -> None:
        self.begin(status, "application/json")
        self.write(json.dumps(message) if message else "")
        self.end()

    def begin(self, status: int, media_type: str) -> None:
        headers = [("content-type", media_type), ("connection", "close")]
        self._send(h11.Response(status_code=status, headers=headers))

    def write(self, text: str) -> None:
        if text:
            self._send(h11.Data(text.encode()))

    def event(self, **message: object) -> None:
        self.write(f"event: message\ndata: {json.dumps({'jsonrpc': '2.0', **message})}\n\n")

    def end(self) -> None:
        self._send(h11.EndOfMessage())

    def _send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")


async def _handle(exchange: _Exchange, endpoint: Endpoint) -> None:
    try:
        message = json.loads(await exchange.body())
        method, params = message.get("method"), dict(message.get("params") or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        exchange.respond(400)
        return
    if "id" not in message or not method:
        if call := endpoint.calls.get(repr(params.get("requestId"))):  # It has been cancelled.
            call.cancel()
        exchange.respond(202)
    elif method == "tools/call":
        await _stream_call(exchange, endpoint, message["id"], params)
    else:
        answer = _answer(endpoint, method, params)
        exchange.respond(200, {"jsonrpc": "2.0", "id": message["id"], **answer})


def _answer(endpoint: Endpoint, method: object, params: Json) -> Json:
    if method == "initialize":
        asked = params.get("protocolVersion")
        result: Json = {
            "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": NAME, "version": version("hydra-gateway")},
        }
        return {"result": result}
    if method == "tools/list":
        return {"result": {"tools": listing(endpoint.tools)}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


async def _stream_call(
    exchange: _Exchange, endpoint: Endpoint, number: object, params: Json
) -> None:
    """The answer is a stream, so that a client keeps waiting for a call that takes minutes."""
    meta = params.get("_meta")
    token = meta.get("progressToken") if isinstance(meta, dict) else None
    call = endpoint.calls[repr(number)] = asyncio.create_task(_call(endpoint, params))
    hang_up = asyncio.create_task(exchange.reader.read(1))
    try:
        exchange.begin(200, "text/event-stream")
        for count in itertools.count(1):
            await asyncio.wait(
                (call, hang_up), timeout=_KEEP_ALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if call.done() or hang_up.done():
                break
            if token is None:
                exchange.write(": working\n\n")
            else:
                progress = {"progressToken": token, "progress": count}
                exchange.event(method="notifications/progress", params=progress)
        if call.done():
            exchange.event(
                id=number, result=_failure(_ENDED) if call.cancelled() else call.result()
            )
            exchange.end()
    finally:
        endpoint.calls.pop(repr(number), None)
        call.cancel()
        if not hang_up.cancel():
            hang_up.exception()


async def _call(endpoint: Endpoint, params: Json) -> Json:
    tool, arguments = endpoint.tools.get(str(params.get("name"))), params.get("arguments") or {}
    if not endpoint.prompt:
        return _failure(_ENDED)
    if not tool or not isinstance(arguments, Mapping):
        return _failure(f"Call one of {', '.join(endpoint.tools)}, with an object of arguments.")
    try:
        prompt = endpoint.prompt
        if tool.shows_a_card:
            await prompt.hear_up_to(params["name"])
        result = await prompt.run_tool(partial(tool.run, arguments))
    except ToolFailed as failure:
        return _failure(str(failure))
    attached = (_attachment(kind, b64encode(data).decode()) for kind, data in result.attachments)
    return {"content": [{"type": "text", "text": well_formed(result.text)}, *attached]}


def _attachment(media_type: str, data: str) -> Json:
    if media_type.startswith("image/"):
        return {"type": "image", "mimeType": media_type, "data": data}
    resource = {"uri": f"{NAME}://attachment", "mimeType": media_type, "blob": data}
    return {"type": "resource", "resource": resource}


def _failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": well_formed(text)}], "isError": True}

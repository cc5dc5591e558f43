"""Socket Mode for the Slack stand-in: envelopes, acknowledgements and retries."""

import asyncio
import contextlib
import itertools
import json
import time
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web


@dataclass
class Envelope:
    id: str
    type: str
    payload: dict
    attempts: int = 0
    due: float = 0.0
    acked: bool = False
    pushed_at: float = field(default_factory=time.monotonic)


class SocketMode:
    """Slack retries an event three times over five minutes; here the gaps are `retry_seconds`.

    An event that finds no socket is lost, as after a long outage, once `keeps_events` is off.
    It goes off at the first connection, so that a test need not wait for a bot that is starting.
    Presses and slash commands wait for a socket, as a person would try again, but are sent once.
    """

    def __init__(self):
        self.retry_seconds = 3.0
        self.keeps_events = True
        self.connections = 0
        self.pending: list[Envelope] = []
        self._ids = itertools.count(1)
        self._tickets = set()
        self._socket = self._transport = self._frozen = None
        self._wake = asyncio.Event()

    @property
    def connected(self):
        return self._socket is not None

    def ticket(self):
        self._tickets.add(ticket := f"ticket-{next(self._ids)}")
        return ticket

    def push(self, kind, payload):
        envelope = Envelope(f"envelope-{next(self._ids)}", kind, payload)
        if self.connected or self.keeps_events or kind != "events_api":
            self.pending.append(envelope)
            self._wake.set()
        return envelope

    def drop(self):
        if self._socket is not None:
            self._transport.abort()
            self._socket = None

    def freeze(self):
        """Leave the connection open but carry nothing over it, as after a laptop has slept."""
        self._frozen, self._socket = self._socket, None

    async def ask_to_reconnect(self, reason="refresh_requested"):
        socket, self._socket = self._socket, None
        await socket.send_json({"type": "disconnect", "reason": reason})

    async def handle(self, request):
        if (ticket := request.query.get("ticket")) not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self._socket, self._transport, self.keeps_events = socket, request.transport, False
        self.connections += 1
        sending = asyncio.create_task(self._send(socket))
        try:
            async for frame in socket:
                if socket is self._frozen:
                    continue
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self._acknowledge(json.loads(frame.data)["envelope_id"])
        finally:
            sending.cancel()
            if self._socket is socket:
                self._socket = None
        return socket

    def _acknowledge(self, envelope_id):
        for envelope in self.pending:
            envelope.acked = envelope.acked or envelope.id == envelope_id
        self.pending = [envelope for envelope in self.pending if not envelope.acked]

    async def _send(self, socket):
        with contextlib.suppress(ConnectionError):
            while self._socket is socket:
                self._wake.clear()
                for envelope in list(self.pending):
                    if envelope.due <= time.monotonic() and not envelope.acked:
                        await self._attempt(socket, envelope)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.05):
                        await self._wake.wait()

    async def _attempt(self, socket, envelope):
        if envelope.attempts == (4 if envelope.type == "events_api" else 1):
            self.pending.remove(envelope)
            return
        frame = {"type": envelope.type, "envelope_id": envelope.id, "payload": envelope.payload}
        frame["retry_attempt"] = envelope.attempts
        envelope.attempts += 1
        envelope.due = time.monotonic() + self.retry_seconds
        await socket.send_json(frame)

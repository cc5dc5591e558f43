"""The gateway socket of the Discord stand-in: sessions, intents and resuming."""

from __future__ import annotations

import asyncio
import contextlib
import json
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.rig.discord_world import BOT, Json, World, readable

GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1, 1 << 9, 1 << 12, 1 << 15


@dataclass
class _Session:
    id: str
    intents: int
    events: list[str] = field(default_factory=list)
    line: asyncio.Queue[str] | None = None


class Socket:
    def __init__(self, token: str) -> None:
        self.world = World(self.dispatch)
        self.url = ""
        self.content_intent = True  # The switch in the Developer Portal.
        self.late_guilds: set[int] = set()  # A new session is told only that they are unavailable.
        self.hangs_up = False  # Before saying hello.
        self.heartbeat_milliseconds = 41250
        self.identifies = self.resumes = self.connections = 0
        self._token = token
        self._session: _Session | None = None
        self._transports: set[asyncio.Transport] = set()

    @property
    def connected(self) -> bool:
        return bool(self._session and self._session.line)

    def drop(self, *, resumable: bool = True) -> None:
        if self._session:
            self._session.line = None
        if not resumable:
            self._session = None
        for transport in self._transports:
            transport.abort()

    def dispatch(self, event: str, data: Json) -> None:
        """Kept for a session that may resume. With no session, it is lost."""
        if not (session := self._session):
            return
        if event in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
            in_guild = "guild_id" in data
            if not session.intents & (GUILD_MESSAGES if in_guild else DIRECT_MESSAGES):
                return
            data = readable(data, in_guild, bool(session.intents & MESSAGE_CONTENT))
        elif event.startswith(("GUILD", "CHANNEL", "THREAD")) and not session.intents & GUILDS:
            return
        frame = json.dumps({"op": 0, "s": len(session.events) + 1, "t": event, "d": data})
        session.events.append(frame)
        if session.line:
            session.line.put_nowait(frame)

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.connections += 1
        if self.hangs_up:
            await socket.close(code=4000)
            return socket
        line: asyncio.Queue[str] = asyncio.Queue()
        hello = {"heartbeat_interval": self.heartbeat_milliseconds}
        line.put_nowait(json.dumps({"op": 10, "d": hello}))

        async def write() -> None:
            with contextlib.suppress(ConnectionError):
                while True:
                    await socket.send_str(await line.get())

        writing, transport = asyncio.create_task(write()), request.transport
        self._transports.add(transport)
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (code := self._answer(frame.json(), line)):
                    await socket.close(code=code)
        finally:
            writing.cancel()
            self._transports.discard(transport)
            if self._session and self._session.line is line:
                self._session.line = None
        return socket

    def _answer(self, frame: Json, line: asyncio.Queue[str]) -> int | None:
        """Returns the code to close with, if any."""
        data = frame["d"]
        if frame["op"] == 1:
            line.put_nowait('{"op": 11}')
        elif data["token"] != self._token:
            return 4004
        elif frame["op"] == 2:
            self.identifies += 1
            if data["intents"] & MESSAGE_CONTENT and not self.content_intent:
                return 4014
            self._begin(_Session(f"session{self.identifies}", data["intents"], line=line))
        elif self._session and self._session.id == data["session_id"]:
            self.resumes += 1
            self._session.line = line
            for missed in self._session.events[data["seq"] or 0 :]:
                line.put_nowait(missed)
            self.dispatch("RESUMED", {})
        else:
            line.put_nowait('{"op": 9, "d": false}')
        return None

    def _begin(self, session: _Session) -> None:
        self._session, guilds = session, self.world.guilds.values()
        ready = {"user": BOT, "session_id": session.id, "resume_gateway_url": self.url}
        stubs = [{"id": str(guild.id), "unavailable": True} for guild in guilds]
        self.dispatch("READY", ready | {"guilds": stubs})
        for guild in guilds:
            if guild.id not in self.late_guilds:
                self.dispatch("GUILD_CREATE", self.world.guild_payload(guild))

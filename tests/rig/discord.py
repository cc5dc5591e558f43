"""A loopback stand-in for Discord's HTTP API and socket that refuses what Discord refuses.

async with Discord() as discord:        # point the bot at discord.api_url with discord.token
    discord.world.say(42, discord.world.direct(42), "hello")
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web

from tests.rig import discord_rules as rules
from tests.rig.discord_rules import ApiError, Window
from tests.rig.discord_socket import Socket
from tests.rig.discord_world import BOT, BOT_ID, Channel, Json, readable, user
from tests.rig.loopback import LoopbackServer

WRITES = ("send", "edit", "delete")
_CONTENT_INTENT_FLAG = 1 << 19
_NONCE_SECONDS = 120


@dataclass
class Call:
    at: float
    name: str
    body: Any
    status: int = 0


class Discord(LoopbackServer):
    """The bot's side of the stand-in. The people's side is ``self.world``."""

    token = "cmlnLWxvb3BiYWNr.rig-00.loopback-token-not-a-real-secret"

    def __init__(self) -> None:
        super().__init__()
        self.socket = Socket(self.token)
        self.world = self.socket.world
        self.calls: list[Call] = []
        self.refusals: list[str] = []  # Calls that broke a limit.
        self.pings: list[str] = []
        self.commands: list[Json] = []
        self.application: Json = {}  # Replaces fields of the application.
        self.logins_left = 1000
        self.closed_to_bots: set[int] = set()  # People who take no direct messages.
        self.answers_to_lose = 0  # Sends that succeed, though the bot is told 502.
        self.channel_limit: Window | None = None
        self.overall_limit: Window | None = None
        self._failures: list[tuple[tuple[str, ...], ApiError]] = []
        self._nonces: dict[str, tuple[float, Json]] = {}
        routes = {
            "GET /users/@me": self._me,
            "GET /oauth2/applications/@me": self._application,
            "GET /gateway/bot": self._gateway,
            "GET /applications/{application}/commands": self._registered,
            "PUT /applications/{application}/commands": self._register,
            "POST /users/@me/channels": self._open_direct,
            "GET /users/@me/guilds": self._guilds,
            "GET /guilds/{guild}/roles": self._roles,
            "GET /guilds/{guild}/members/{member}": self._member,
            "GET /channels/{channel}": self._describe,
            "PATCH /channels/{channel}": self._reopen,
            "POST /channels/{channel}/typing": self._typing,
            "GET /channels/{channel}/messages": self._history,
            "GET /channels/{channel}/messages/{message}": self._message,
            "POST /channels/{channel}/messages": self._send,
            "PATCH /channels/{channel}/messages/{message}": self._edit,
            "DELETE /channels/{channel}/messages/{message}": self._delete,
            "POST /channels/{channel}/messages/{message}/threads": self._start_thread,
            "POST /interactions/{interaction}/t/callback": self._acknowledge,
        }
        for route, handler in routes.items():
            method, path = route.split()
            self.app.router.add_route(method, f"/api/v10{path}", partial(self._handle, handler))
        self.app.router.add_get("/socket", self.socket.handle)
        self.app.router.add_get("/files/{file}", self._download)

    async def listen(self) -> None:
        await super().listen()
        self.api_url, self.world.files_url = f"{self.url}/api/v10", f"{self.url}/files"
        self.socket.url = f"{self.url.replace('http', 'ws')}/socket"

    async def unplug(self) -> None:
        self.socket.drop(resumable=False)
        await super().unplug()

    def enforce_flood_limits(self) -> None:
        self.channel_limit, self.overall_limit = Window(5, 5), Window(50, 1)

    def fail_next(self, names: tuple[str, ...], error: ApiError) -> None:
        self._failures.append((names, error))

    def calls_to(self, name: str) -> list[Call]:
        return [call for call in self.calls if call.name == name]

    async def _handle(self, handler: Callable[..., Any], request: web.Request) -> web.Response:
        call = Call(time.monotonic(), handler.__name__[1:], await _read_body(request), 200)
        self.calls.append(call)
        ids: Json = {name: int(value) for name, value in request.match_info.items()}
        try:
            headers = self._admit(call, request, ids.get("channel"))
            if "channel" in ids:
                ids["channel"] = _found(self.world.channels, ids["channel"], 10003, "Channel")
                rules.require(ids["channel"])
            result = handler(call.body, **ids)
        except ApiError as error:
            call.status, result, headers = error.status, error.body, error.headers
            if error.status in (413, 429) or result["code"] in (50006, 50035):
                self.refusals.append(f"{call.name}: {call.status} {result['message']}")
        if result is None:
            return web.Response(status=204, headers=headers)
        # The library parses only this exact type, and takes a 429 without Via for a ban.
        headers = headers | {"Content-Type": "application/json", "Via": "1.1 google"}
        return web.Response(status=call.status, body=json.dumps(result).encode(), headers=headers)

    def _admit(self, call: Call, request: web.Request, channel: int | None) -> dict[str, str]:
        if call.name == "acknowledge":
            return {}
        if request.headers.get("Authorization") != f"Bot {self.token}":
            raise ApiError(401, 0, "401: Unauthorized")
        for failure in self._failures:
            if call.name in failure[0]:
                self._failures.remove(failure)
                raise failure[1]
        if self.overall_limit:
            self.overall_limit.admit("overall")
        if self.channel_limit and call.name in WRITES:
            return self.channel_limit.admit(call.name, channel)
        return {}

    def _me(self, _: Json) -> Json:
        return BOT

    def _application(self, _: Json) -> Json:
        flags = _CONTENT_INTENT_FLAG if self.socket.content_intent else 0
        about = {"id": str(BOT_ID), "name": "Hydra", "description": "", "icon": None}
        about |= {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
        return about | {"owner": user(1), "flags": flags} | self.application

    def _gateway(self, _: Json) -> Json:
        left = self.logins_left - self.socket.identifies
        limit = {"total": 1000, "remaining": left, "reset_after": 3_600_000, "max_concurrency": 1}
        return {"url": self.socket.url, "shards": 1, "session_start_limit": limit}

    def _registered(self, _: Json, application: int) -> list[Json]:
        return self.commands

    def _register(self, body: list[Json], application: int) -> list[Json]:
        rules.check_commands(body)
        self.commands = body
        return body

    def _open_direct(self, body: Json) -> Json:
        return self.world.direct(int(body["recipient_id"])).payload()

    def _guilds(self, _: Json) -> list[Json]:
        return [
            {"id": each["id"], "name": each["name"], "permissions": each["roles"][0]["permissions"]}
            for each in map(self.world.guild_payload, self.world.guilds.values())
        ]

    def _roles(self, _: Json, guild: int) -> list[Json]:
        return self.world.guild_payload(_found(self.world.guilds, guild, 10004, "Guild"))["roles"]

    def _member(self, _: Json, guild: int, member: int) -> Json:
        found = _found(self.world.guilds, guild, 10004, "Guild")
        _found(found.members, member, 10007, "Member")
        return found.member(member)

    def _describe(self, _: Json, channel: Channel) -> Json:
        return channel.payload()

    def _reopen(self, body: Json, channel: Channel) -> Json:
        if channel.locked:
            raise ApiError(403, 50001, "Missing Access")
        self.world.set_archived(channel, body["archived"])
        return channel.payload()

    def _typing(self, _: Json, channel: Channel) -> None:
        rules.require(channel, _sending_in(channel))

    def _history(self, query: Json, channel: Channel) -> list[Json]:
        if channel.guild and "Read Message History" in channel.guild.denied:
            return []
        if (limit := int(query.get("limit", 50))) > 100:
            raise rules.invalid("limit must be 100 or less")
        if "after" in query:
            ids = [each for each in channel.messages if each > int(query["after"])][:limit]
        else:
            before = int(query.get("before", 2**64))
            ids = [each for each in channel.messages if each < before][-limit:]
        sees = (bool(channel.guild), self.socket.content_intent)
        return [readable(channel.messages[each], *sees) for each in reversed(ids)]

    def _message(self, _: Json, channel: Channel, message: int) -> Json:
        rules.require(channel, "Read Message History")
        found = _found(channel.messages, message, 10008, "Message")
        return readable(found, bool(channel.guild), self.socket.content_intent)

    def _send(self, body: Json, channel: Channel) -> Json:
        rules.require(channel, _sending_in(channel), "Attach Files" if body["uploads"] else "")
        if channel.recipient in self.closed_to_bots:
            raise ApiError(403, 50007, "Cannot send messages to this user")
        if channel.locked:
            raise ApiError(403, 160005, "Thread is locked")
        rules.check_message(body)
        at, earlier = self._nonces.get(body.get("nonce"), (0, None))
        if earlier and body.get("enforce_nonce") and time.monotonic() - at < _NONCE_SECONDS:
            return earlier
        answered = None
        if reference := body.get("message_reference"):
            if channel.guild and "Read Message History" in channel.guild.denied:
                raise ApiError(400, 160002, "Cannot reply without permission to read history")
            answered = channel.messages.get(int(reference["message_id"]))
            if not answered and reference.get("fail_if_not_exists", True):
                raise rules.invalid("message_reference: Unknown message")
        self.pings += rules.pinged(body, answered)
        fields = self._content(body) | {"flags": body.get("flags", 0)}
        message = self.world.say(BOT_ID, channel, "", answered, **fields)
        if "nonce" in body:
            self._nonces[body["nonce"]] = (time.monotonic(), message)
        if self.answers_to_lose:
            self.answers_to_lose -= 1
            raise ApiError(502, 0, "Bad Gateway")
        return message

    def _edit(self, body: Json, channel: Channel, message: int) -> Json:
        found = _changeable(channel, message)
        rules.check_message(body)
        self.pings += rules.pinged(body, None)
        found |= self._content(body) | {"flags": body.get("flags", found["flags"])}
        return found

    def _delete(self, _: Json, channel: Channel, message: int) -> None:
        _changeable(channel, message)
        del channel.messages[message]

    def _content(self, body: Json) -> Json:
        files = [self.world.attach(name, "", data) for name, data in body["uploads"].items()]
        content = (body.get("content") or "").strip()
        return {"content": content, "components": body.get("components", []), "attachments": files}

    def _start_thread(self, body: Json, channel: Channel, message: int) -> Json:
        rules.require(channel, "Create Public Threads")
        _found(channel.messages, message, 10008, "Message")
        if message in self.world.channels:
            raise ApiError(400, 160004, "A thread has already been created for this message")
        if not 1 <= len(body["name"]) <= 100:
            raise rules.invalid("name must be 1 to 100 in length")
        return self.world.new_thread(channel, message, body["name"]).payload()

    def _acknowledge(self, body: Json, interaction: int) -> Json:
        found = self.world.interactions[interaction]
        if time.monotonic() - found.at > 3:
            self.refusals.append("acknowledge: later than 3 s")
            raise ApiError(404, 10062, "Unknown interaction")
        if found.response:
            raise ApiError(400, 40060, "Interaction has already been acknowledged")
        found.response = body
        return {"interaction": {"id": str(interaction), "type": body["type"]}}

    async def _download(self, request: web.Request) -> web.Response:
        self.calls.append(Call(time.monotonic(), "download", {}))
        data = self.world.files.get(request.match_info["file"])
        return web.Response(status=404) if data is None else web.Response(body=data)


async def _read_body(request: web.Request) -> Any:
    if request.content_type == "multipart/form-data":
        form = await request.post()
        files = {f.filename: f.file.read() for f in form.values() if isinstance(f, web.FileField)}
        return json.loads(form["payload_json"]) | {"uploads": files}
    body = json.loads(await request.read() or "{}")
    return body if isinstance(body, list) else dict(request.query) | body | {"uploads": {}}


def _found(among: dict[int, Any], key: int, code: int, kind: str) -> Any:
    if key not in among:
        raise ApiError(404, code, f"Unknown {kind}")
    return among[key]


def _changeable(channel: Channel, message: int) -> Json:
    found = _found(channel.messages, message, 10008, "Message")
    if channel.archived:
        raise ApiError(400, 50083, "Thread is archived")
    if found["author"] != BOT:
        raise ApiError(403, 50005, "Cannot edit a message authored by another user")
    return found


def _sending_in(channel: Channel) -> str:
    return "Send Messages in Threads" if channel.parent else "Send Messages"

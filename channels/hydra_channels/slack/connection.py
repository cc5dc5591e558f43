"""One Socket Mode connection, from its opening to its end.

Left alone, the library reconnects for ever and in silence. Hydra has to know of each gap to catch
up on it, so here the library only reports that the socket has ended.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.authorization.async_authorize import AsyncAuthorize
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

from hydra_channels.protocol import Listener, Unavailable
from hydra_channels.slack import inbound
from hydra_channels.slack.api import Api, Identity, Json, library_log
from hydra_channels.slack.bookmark import Bookmark
from hydra_channels.slack.errors import scope_advice
from hydra_channels.slack.receiver import Receiver

_ROUTINE = ("warning", "refresh_requested")  # Slack renews every socket after some hours.
_ANYTHING = re.compile("")


class _Socket(SocketModeClient):
    def __init__(self, app_token: str, client: AsyncWebClient, ping_seconds: float) -> None:
        super().__init__(app_token, library_log, client, ping_interval=ping_seconds)
        self.proxy = client.proxy
        self.frames: asyncio.Queue[Json | Exception] = asyncio.Queue()

    async def run_message_listeners(self, message: Json, raw_message: str) -> None:
        self.frames.put_nowait(message)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.frames.put_nowait(Unavailable("the connection to Slack was lost"))


async def serve(api: Api, app_token: str, listener: Listener, ping_seconds: float) -> None:
    """Pass events on over one socket. Returns when Slack asks for a new connection."""
    me = await api.identify()
    if me.missing_scopes:
        listener.notify_owners(scope_advice(me.missing_scopes))
    address = await api.socket_address(app_token)
    bookmark = Bookmark(listener, me.now)
    bookmark.save()  # The first one marks where reading begins.
    async with api.calling() as client:
        socket = _Socket(app_token, client, ping_seconds)
    try:
        async with _opened(socket, address, api), asyncio.TaskGroup() as tasks:
            receiver = Receiver(api, me, listener, bookmark, tasks)
            await _Dispatch(socket, api, me, listener, receiver).run(tasks)
    except ExceptionGroup as group:
        if not isinstance(first := group.exceptions[0], _Renewal):
            raise first from first.__cause__
    finally:
        bookmark.save()


@asynccontextmanager
async def _opened(socket: _Socket, address: str, api: Api) -> AsyncIterator[None]:
    socket.wss_uri = address
    try:
        async with api.calling(5 + socket.ping_interval):  # Else it would try for ever.
            await socket.connect()  # type: ignore[no-untyped-call]
        yield
    finally:
        try:
            with suppress(TimeoutError):  # A dead socket never answers a goodbye.
                await asyncio.wait_for(socket.disconnect(), 1)  # type: ignore[no-untyped-call]
        finally:
            await socket.close()  # type: ignore[no-untyped-call]


class _Renewal(Exception):
    pass


class _Known(AsyncAuthorize):
    def __init__(self, me: Identity) -> None:
        self._result = AuthorizeResult(
            enterprise_id=None, team_id=None, bot_user_id=me.user, bot_id=me.bot
        )

    async def __call__(self, **request: object) -> AuthorizeResult:
        return self._result


class _Dispatch:
    """Hands envelopes to Bolt, and acknowledges each only once it has been dealt with."""

    def __init__(
        self, socket: _Socket, api: Api, me: Identity, listener: Listener, receiver: Receiver
    ) -> None:
        self._socket, self._api = socket, api
        self._listener, self._receiver = listener, receiver
        self._app = AsyncApp(
            name=library_log.name,
            logger=library_log,
            # With a token of its own, Bolt would ask Slack who it is during the first message.
            client=AsyncWebClient(logger=library_log),
            authorize=_Known(me),
            process_before_response=True,
            request_verification_enabled=False,  # Envelopes are not signed.
        )
        self._app.event("message")(self._on_message)
        self._app.event("app_mention")(self._on_message)
        self._app.block_action(_ANYTHING)(self._on_press)
        self._app.command(_ANYTHING)(self._on_slash_command)  # The owner may have renamed it.
        self._app.error(self._on_error)

    async def run(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            match frame := await self._socket.frames.get():
                case Exception():
                    raise frame
                case {"type": "hello"}:
                    self._listener.connected()
                    tasks.create_task(self._receiver.run())
                    tasks.create_task(self._report_pongs())
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise Unavailable("Socket Mode is turned off in the Slack app's settings")
                case {"type": "disconnect"}:
                    if frame.get("reason") in _ROUTINE:
                        raise _Renewal
                    raise Unavailable(f"Slack closed the connection ({frame.get('reason')})")
                case {"type": "events_api"}:  # It may have to wait for its channel's history.
                    tasks.create_task(self._handle(frame))
                case {"envelope_id": _}:
                    await self._handle(frame)

    async def _report_pongs(self) -> None:
        while True:
            before = self._socket.last_ping_pong_time
            await asyncio.sleep(self._socket.ping_interval)
            if before and self._socket.last_ping_pong_time not in (before, None):
                self._listener.connected()

    async def _handle(self, envelope: Json) -> None:
        request = AsyncBoltRequest(mode="socket_mode", body=envelope["payload"])
        if (await self._app.async_dispatch(request)).status < 500:
            await self._listener.stored()
            with suppress(OSError, aiohttp.ClientError):  # The socket's end is noticed elsewhere.
                await self._socket.send_socket_mode_response(
                    {"envelope_id": envelope["envelope_id"]}
                )

    async def _on_message(self, event: Json) -> None:
        if event.get("subtype") in ("message_changed", "message_deleted"):
            await self._receiver.changed(event)
        elif not event.get("hidden") and "edited" not in event:  # A mention added later is an edit.
            await self._receiver.live(event)

    async def _on_press(self, body: Json, ack: AsyncAck) -> None:
        press = inbound.press(body)
        if inbound.is_direct(channel := body["channel"]["id"]):
            self._api.note_direct(press.sender, channel)
        self._api.response_urls.note(channel, body.get("response_url"))
        self._listener.receive(press)
        await ack()

    async def _on_slash_command(self, body: Json, ack: AsyncAck) -> None:
        self._api.response_urls.note(body["channel_id"], body.get("response_url"))
        self._listener.receive(inbound.slash_command(body, self._listener))
        await ack()

    async def _on_error(self, error: Exception) -> None:
        """Ends the connection, so that the bookmark cannot move past what was not stored."""
        self._socket.frames.put_nowait(error)

"""One connection to Discord's gateway. The library resumes it; anything worse ends it."""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress
from typing import Any

import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from hydra_channels.discord import menu
from hydra_channels.discord.errors import translated
from hydra_channels.discord.logins import Logins, TooManyLogins
from hydra_channels.discord.receiver import Receiver
from hydra_channels.discord.rest import LONGEST_WAIT, Rest, connector, proxy
from hydra_channels.discord.setup_check import ENDPOINT_SET, SPARE_LOGINS, may_read_content
from hydra_channels.protocol import Unavailable

_CLOSED_FOR_INTENT = 4014
_MOST_WAITING = 10_000
_MOST_DROPS_A_MINUTE = 8
_GUILDS_SECONDS = 5
_HEARTBEAT_POLL_SECONDS = 5
_Event = discord.Message | discord.RawMessageUpdateEvent | discord.RawMessageDeleteEvent


class IntentRefused(Unavailable):
    pass


class Connection(discord.Client):
    def __init__(self, receiver: Receiver, rest: Rest, *, content: bool, login_gap: float) -> None:
        # These warn that voice calls will not work, which reads as if voice messages would not.
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=content),
            connector=connector(),
            proxy=proxy(),
            max_messages=None,
            max_ratelimit_timeout=LONGEST_WAIT,
            guild_ready_timeout=0.05,  # `_wait_for_guilds` waits, and no longer than needed.
        )
        self._receiver, self._rest, self._login_gap = receiver, rest, login_gap
        self._logins = Logins(receiver.listener)
        self._identified_at = 0.0
        self._drops: deque[float] = deque(maxlen=_MOST_DROPS_A_MINUTE)
        # None marks a new session or a late server, where what was missed is read first.
        self._waiting: asyncio.Queue[_Event | None] = asyncio.Queue()
        self._failure: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._background_tasks: set[asyncio.Task[Any]] = set()

    async def serve(self, token: str) -> None:
        """Log in and pass events on. Ends only by raising."""
        try:
            await self._prepare(token)
            assert self.application_id
            registering = menu.register(self._rest, self.application_id, self._receiver.listener)
            self._background_tasks.add(asyncio.create_task(registering))
            self._background_tasks.add(asyncio.create_task(self._report_heartbeats()))
            vital = [
                asyncio.create_task(self._run_socket()),
                asyncio.create_task(self._drain_queue()),
                asyncio.create_task(self._watch_roles()),
            ]
            self._background_tasks.update(vital)
            endings: list[asyncio.Future[Any]] = [*vital, self._failure]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            for task in vital:
                if task.done():
                    task.result()
            self._give_up("Discord closed the connection")
            raise Unavailable(self._failure.result())
        finally:
            await self._shut_down()

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if not initial:
            await asyncio.sleep(self._identified_at + self._login_gap - time.monotonic())
        self._logins.take()
        self._identified_at = time.monotonic()

    async def on_connect(self) -> None:
        self._waiting.put_nowait(None)
        self._receiver.listener.connected()

    async def on_guild_available(self, guild: discord.Guild) -> None:
        if guild.id in self._receiver.unread_guilds:
            self._waiting.put_nowait(None)

    async def on_resumed(self) -> None:
        self._receiver.listener.connected()

    async def on_disconnect(self) -> None:
        """Give up after too many drops. The library would resume at once, however often."""
        self._drops.append(time.monotonic())
        if len(self._drops) == _MOST_DROPS_A_MINUTE and self._drops[-1] - self._drops[0] < 60:
            self._give_up("Discord keeps dropping the connection")

    async def on_message(self, message: discord.Message) -> None:
        if not _is_from_a_server_left(message):
            self._enqueue(message)
            self._receiver.expect(message)

    async def on_raw_message_edit(self, edit: discord.RawMessageUpdateEvent) -> None:
        if not (edit.message.author.bot or _is_from_a_server_left(edit.message)):
            self._enqueue(edit)

    async def on_raw_message_delete(self, deletion: discord.RawMessageDeleteEvent) -> None:
        self._enqueue(deletion)

    def _enqueue(self, event: _Event) -> None:
        self._waiting.put_nowait(event)
        if self._waiting.qsize() > _MOST_WAITING:
            self._give_up("messages are arriving faster than they can be read")

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        """Handle an interaction at once. It skips the queue, since it expires."""
        if not self._failure.done():
            task = asyncio.create_task(self._receiver.interaction(self, interaction))
            self._background_tasks.add(task)
            task.add_done_callback(self._background_tasks.discard)

    async def _prepare(self, token: str) -> None:
        async with self._rest.calling() as http:
            gateway = await http.request(Route("GET", "/gateway/bot"))
        login_limit = gateway["session_start_limit"]  # It counts other programs' logins too.
        if login_limit["remaining"] < SPARE_LOGINS:
            raise TooManyLogins(login_limit["reset_after"] / 1000)
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(gateway["url"])
        async with translated(45):
            await self.login(token)
        if self.intents.message_content and not may_read_content(self.application_flags):
            raise IntentRefused
        if self.application and self.application.interactions_endpoint_url:
            self._receiver.listener.notify_owners(ENDPOINT_SET)

    async def _run_socket(self) -> None:
        async with translated(None):
            try:
                await self.connect(reconnect=False)
            except discord.ConnectionClosed as closed:
                if closed.code == _CLOSED_FOR_INTENT and self.intents.message_content:
                    raise IntentRefused from None
                raise
            except AttributeError:
                if self.ws:
                    raise
                # The library tries to resume a socket that closed before it said hello.

    async def _drain_queue(self) -> None:
        while True:
            match event := await self._waiting.get():
                case discord.Message():
                    await self._receiver.message(self, event)
                case discord.RawMessageUpdateEvent():
                    await self._receiver.edit(self, event.message)
                case discord.RawMessageDeleteEvent():
                    self._receiver.listener.deleted(str(event.message_id))
                case None:
                    await self._wait_for_guilds()
                    await self._receiver.catch_up(self)

    async def _watch_roles(self) -> None:
        await self.wait_for("connect")
        await self._receiver.roles.watch(self, self._receiver.listener)

    async def _report_heartbeats(self) -> None:
        """Tell the listener of each answered heartbeat.

        The library has no event for one, but each gives a new latency.
        """
        await self.wait_for("connect")
        while True:
            before = self.latency
            await asyncio.sleep(_HEARTBEAT_POLL_SECONDS)
            if math.isfinite(self.latency) and self.latency != before:
                self._receiver.listener.connected()

    async def _wait_for_guilds(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GUILDS_SECONDS):
                while any(guild.unavailable for guild in self.guilds):
                    await self.wait_for("guild_available")

    def _give_up(self, reason: str) -> None:
        if not self._failure.done():
            self._failure.set_result(reason)

    async def _shut_down(self) -> None:
        self._give_up("closing")
        # On Python 3.11 the library loses a cancellation that comes just as its socket opens.
        while running := [task for task in self._background_tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.5)
        await asyncio.gather(*self._background_tasks, return_exceptions=True)
        closing = asyncio.create_task(self.close())
        try:
            await asyncio.wait([closing], timeout=2)  # A dead line never answers it.
        finally:
            closing.cancel()
            await self.http.close()


def _is_from_a_server_left(message: discord.Message) -> bool:
    """Whether the bot has just left its server, so that it would look like a direct message."""
    return not message.guild and bool(getattr(message.channel, "guild_id", None))

"""Discord as a channel. Writing goes over HTTP alone, so it works while the socket is down."""

from collections.abc import Container, Sequence

from discord.http import Route

from hydra_channels.discord import dialect, leftovers, outbound, setup_check, threads
from hydra_channels.discord.connection import Connection, IntentRefused
from hydra_channels.discord.cursors import Cursors
from hydra_channels.discord.logins import Logins
from hydra_channels.discord.poster import Poster
from hydra_channels.discord.receiver import Receiver
from hydra_channels.discord.rest import Rest
from hydra_channels.discord.roles import Roles
from hydra_channels.downloads import download
from hydra_channels.protocol import (
    Attachment,
    Limits,
    Listener,
    Outgoing,
    Pace,
    Refused,
    SetupReport,
    Thread,
)

API_URL = "https://discord.com/api/v10"
# Discord allows 50 calls a second. A channel's limit, about 5 sends or 5 edits in 5 s, comes in
# response headers, and the library also keeps to those.
LIMITS = Limits(
    length=dialect.LENGTH,
    measure=dialect.measure,
    conversation_pace=Pace(1.05, burst=3),
    overall_pace=Pace(1 / 30, burst=16),
    typing_interval=8,
    download_bytes=25 * 2**20,
    upload_bytes=10 * 2**20,
    buttons=outbound.MOST_BUTTONS,
)


class DiscordChannel:
    def __init__(
        self,
        token: str,
        api_url: str = "",
        *,
        guild_id: int | None = None,
        allowed_roles: Sequence[str] = (),
        owners: Sequence[str] = (),
        limits: Limits = LIMITS,
        login_gap: float = 5,
    ) -> None:
        """`owners` are caught up even if they have never written before.

        `login_gap` is the time that Discord wants between one session and the next.
        """
        Route.BASE = api_url.rstrip("/") or API_URL  # The library has one for the whole process.
        self.limits = limits
        self._token, self._login_gap, self._owners = token, login_gap, owners
        self._rest, self._cursors = Rest(token), Cursors()
        self._roles = Roles(guild_id, allowed_roles)
        self._poster = Poster(self._rest, self._cursors, self._notify_owners)
        self._listener: Listener | None = None
        self._early_notices: set[str] = set()

    async def check(self) -> SetupReport:
        return await setup_check.check(self._rest, self._roles)

    async def listen(self, listener: Listener) -> None:
        self._listener = listener
        self._cursors.load(listener)
        while self._early_notices:
            listener.notify_owners(self._early_notices.pop())
        try:
            await self._connect(listener, content=True)
        except IntentRefused:
            listener.notify_owners(setup_check.INTENT_OFF)
            await self._connect(listener, content=False)
        finally:
            self._cursors.flush()

    async def send(self, conversation: str, message: Outgoing) -> str:
        return await self._poster.send(conversation, message)

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        await self._poster.edit(conversation, target, message)

    async def delete(self, conversation: str, target: str) -> None:
        await self._poster.delete(conversation, target)

    async def find_leftovers(
        self, conversation: str, before: str, recorded: Container[str]
    ) -> Sequence[str]:
        channel, message = await self._poster.locate(conversation, before)
        return await leftovers.find(self._rest, conversation, channel, message, recorded)

    async def clear_leftover(self, conversation: str, target: str) -> None:
        await self.delete(conversation, target)

    async def show_typing(self, conversation: str) -> None:
        await self._poster.show_typing(conversation)

    async def download(self, attachment: Attachment) -> bytes:
        if not attachment.reference:
            raise Refused(f"a {attachment.name} is not a file")
        return await download(attachment.reference, self.limits.download_bytes)

    async def read_thread(self, thread: str, before: str) -> Thread:
        return await threads.read(self._rest, thread, before)

    async def close(self) -> None:
        await self._rest.close()

    async def _connect(self, listener: Listener, *, content: bool) -> None:
        Logins(listener).check()
        receiver = Receiver(listener, self._cursors, self._roles, self._poster, self._owners)
        connection = Connection(receiver, self._rest, content=content, login_gap=self._login_gap)
        await connection.serve(self._token)

    def _notify_owners(self, notice: str) -> None:
        if self._listener:
            self._listener.notify_owners(notice)
        else:
            self._early_notices.add(notice)

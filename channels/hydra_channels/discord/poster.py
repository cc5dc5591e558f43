"""Writing to a conversation: finding its Discord channel, and opening its thread."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from discord.http import HTTPClient

from hydra_channels.bounded import keep
from hydra_channels.discord import outbound
from hydra_channels.discord.cursors import Cursors
from hydra_channels.discord.errors import Code, Rejected
from hydra_channels.discord.rest import Rest
from hydra_channels.escapes import shorten
from hydra_channels.protocol import MessageGone, Outgoing, Refused, group_parts

_MOST_MENTIONS = 1000
_UPLOAD_SECONDS = 180
_NO_REPLY = (Code.REPLY_NEEDS_HISTORY, Code.UNKNOWN_MESSAGE, Code.INVALID_BODY)
_GONE = (Code.UNKNOWN_MESSAGE, Code.UNKNOWN_CHANNEL, Code.NOT_THE_AUTHOR, Code.THREAD_ARCHIVED)


@dataclass
class _Mention:
    """A mention of the bot that has no thread."""

    title: str = ""
    seen: bool = False
    """Whether it is known to have been written in the open channel."""
    threadless: bool = False


class Poster:
    """Sends, edits and deletes messages.

    A message's id is `message`, or `channel/message` if it is outside its conversation.
    """

    def __init__(self, rest: Rest, cursors: Cursors, notify_owners: Callable[[str], None]) -> None:
        self._rest, self._cursors, self._notify_owners = rest, cursors, notify_owners
        self._mentions: dict[int, _Mention] = {}

    def expect_thread(self, message: int, title: str) -> None:
        self._note(message, self._mentions.get(message) or _Mention(shorten(title, 50), True))

    async def send(self, conversation: str, message: Outgoing) -> str:
        place, thread = group_parts(conversation) or (None, None)
        try:
            if place and thread:
                return await self._send_in_thread(conversation, int(place), int(thread), message)
            channel = await self._channel(conversation)
            sent = await self._post(channel, message)
        except Rejected as refusal:
            if place and refusal.for_permission:
                self._notify_owners(
                    f"Hydra may not write in Discord channel {place}. Give its role "
                    '"View Channel", "Send Messages", "Send Messages in Threads" and '
                    '"Attach Files" there.'
                )
            raise
        self._cursors.watch(channel, conversation, sent)
        return str(sent)

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        await self._edit(*await self.locate(conversation, target), message)

    async def delete(self, conversation: str, target: str) -> None:
        channel, sent = await self.locate(conversation, target)
        with suppress(MessageGone):
            await self._change(channel, lambda http: http.delete_message(channel, sent))

    async def show_typing(self, conversation: str) -> None:
        channel = await self._channel(conversation)
        if channel in self._mentions and (parts := group_parts(conversation)):
            channel = int(parts[0])
        async with self._rest.calling(5) as http:
            await http.send_typing(channel)

    async def _channel(self, conversation: str) -> int:
        if parts := group_parts(conversation):
            return int(parts[1] or parts[0])
        if known := self._cursors.channel_of(conversation):
            return known
        async with self._rest.calling() as http:
            return int((await http.start_private_message(conversation))["id"])

    async def locate(self, conversation: str, target: str) -> tuple[int, int]:
        channel, _, message = target.rpartition("/")
        return int(channel) if channel else await self._channel(conversation), int(message)

    async def _send_in_thread(
        self, conversation: str, place: int, thread: int, message: Outgoing
    ) -> str:
        mention = self._mentions.get(thread) or _Mention()
        if not mention.threadless:
            try:
                sent = await self._post_in_thread(place, thread, message)
            except Rejected as refusal:
                if refusal.for_permission and not message.file:
                    self._notify_owners(
                        f"Hydra cannot use a thread in Discord channel {place}. Give its role "
                        '"Create Public Threads" and "Send Messages in Threads" there.'
                    )
                elif thread not in self._mentions:  # The thread is there; the message is at fault.
                    raise
            else:
                self._cursors.watch(thread, conversation, thread)
                return str(sent)
        # A reply needs its message to be in the channel, so nothing meant for a private thread
        # can come out this way.
        try:
            sent = await self._post(place, message, reply_to=thread)
        except Rejected as refusal:
            if refusal.code not in _NO_REPLY or not mention.seen:
                raise
            sent = await self._post(place, message)
        self._note(thread, replace(mention, threadless=True))
        return f"{place}/{sent}"

    async def _post_in_thread(self, place: int, thread: int, message: Outgoing) -> int:
        if thread not in self._mentions:
            try:
                return await self._post(thread, message)
            except Rejected as refusal:
                if refusal.code != Code.UNKNOWN_CHANNEL:
                    raise
            self._note(thread, _Mention())  # It came before a restart.
        title = self._mentions[thread].title or "Hydra"
        try:
            async with self._rest.calling() as http:
                await http.start_thread_with_message(
                    place, thread, name=title, auto_archive_duration=1440
                )
        except Rejected as refusal:
            if refusal.code != Code.THREAD_EXISTS:
                raise
        self._mentions.pop(thread, None)
        return await self._post(thread, message)

    async def _post(self, channel: int, message: Outgoing, reply_to: int | None = None) -> int:
        with outbound.new(message, reply_to) as parameters:
            async with self._rest.calling(_UPLOAD_SECONDS if message.file else 45) as http:
                sent = await http.send_message(channel, params=parameters)
        # For a repeated nonce Discord returns the earlier message, as it was then.
        if int(sent["channel_id"]) != channel and message.key:
            return await self._post(channel, replace(message, key=""), reply_to)
        if not message.file and not outbound.shows(sent, message):
            try:
                await self._edit(channel, int(sent["id"]), message)
            except MessageGone:
                if not message.key:
                    raise
                return await self._post(channel, replace(message, key=""), reply_to)
        return int(sent["id"])

    async def _edit(self, channel: int, target: int, message: Outgoing) -> None:
        async def edit(http: HTTPClient) -> None:
            with outbound.changed(message) as parameters:
                await http.edit_message(channel, target, params=parameters)

        await self._change(channel, edit)

    async def _change(self, channel: int, call: Callable[[HTTPClient], Awaitable[None]]) -> None:
        """Edit or delete, reopening the thread if it is archived.

        Only sending reopens one by itself.
        """
        for reopened in (False, True):
            try:
                async with self._rest.calling() as http:
                    return await call(http)
            except Rejected as refusal:
                if refusal.code not in _GONE:
                    raise
                if reopened or refusal.code != Code.THREAD_ARCHIVED:
                    raise MessageGone(str(refusal)) from None
            with suppress(Refused):
                async with self._rest.calling() as http:
                    await http.edit_channel(channel, archived=False)
        return None

    def _note(self, message: int, mention: _Mention) -> None:
        keep(self._mentions, message, mention, _MOST_MENTIONS)

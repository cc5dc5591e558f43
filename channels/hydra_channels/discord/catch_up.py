"""Reading what was written while Hydra had no session, which Discord does not replay."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import discord
from discord.utils import time_snowflake, utcnow

from hydra_channels.discord.cursors import Cursors
from hydra_channels.discord.errors import Code, Rejected, translated
from hydra_channels.protocol import Listener, Refused, group_parts
from hydra_channels.unreadable import skipping_unreadable

log = logging.getLogger(__name__)

_OLDEST = timedelta(days=7)
_MOST_IN_A_CHANNEL = 500
_AT_ONCE = 5
_SECONDS = 120


async def watch_direct(client: discord.Client, cursors: Cursors, people: Iterable[str]) -> None:
    """Find these people's direct conversations, of which Discord gives a bot no list."""
    for person in people:
        if not cursors.channel_of(person):
            with suppress(Rejected):
                async with translated(_SECONDS):
                    channel = int((await client.http.start_private_message(person))["id"])
                cursors.watch(channel, person, cursors.read_in(channel))


async def missed(
    client: discord.Client, cursors: Cursors, listener: Listener
) -> list[discord.Message]:
    """The messages that were missed in every channel, oldest first."""
    known = cursors.known()
    visible = [
        channel.id
        for guild in client.guilds
        for channel in _written_in(guild)
        if channel.id not in known and _may_read(channel)
    ]
    oldest = time_snowflake(utcnow() - _OLDEST)
    starts = {channel: max(cursors.read_in(channel), oldest) for channel in (*known, *visible)}
    slots = asyncio.Semaphore(_AT_ONCE)

    async def read(channel: int) -> list[discord.Message]:
        after = discord.Object(starts[channel])
        try:
            with skipping_unreadable("Discord", listener):
                async with slots, translated(_SECONDS):
                    if channel in known and not group_parts(known[channel]):
                        direct = client.get_partial_messageable(channel)
                        return [each async for each in direct.history(limit=None, after=after)]
                    return await _in_a_server(
                        client, channel, after, listener, is_known=channel in known
                    )
        except Rejected as refusal:
            log.info("Channel %d cannot be caught up: %s", channel, refusal)
            if refusal.for_permission or refusal.code == Code.UNKNOWN_CHANNEL:
                cursors.forget(channel)
        return []

    tasks = [asyncio.create_task(read(channel)) for channel in starts]
    try:
        histories = await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return sorted((each for history in histories for each in history), key=lambda each: each.id)


async def as_it_is_now(
    client: discord.Client, cursors: Cursors, conversation: str, message: int
) -> discord.Message | None:
    """A message of that conversation, or None if it was deleted. Raises ChannelError."""
    parts = group_parts(conversation)
    # The mention that a thread starts from is in the thread's parent.
    for place in filter(None, reversed(parts or [cursors.channel_of(conversation)])):
        try:
            async with translated(_SECONDS):
                if not parts:
                    return await client.get_partial_messageable(int(place)).fetch_message(message)
                channel = client.get_channel(int(place)) or await client.fetch_channel(int(place))
                if isinstance(channel, discord.abc.Messageable):
                    return await channel.fetch_message(message)
        except Rejected as refusal:
            if refusal.code not in (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_MESSAGE):
                raise
    if not (parts or cursors.channel_of(conversation)):
        raise Refused("its conversation is not known")
    return None


async def _in_a_server(
    client: discord.Client,
    channel_id: int,
    after: discord.Object,
    listener: Listener,
    *,
    is_known: bool,
) -> list[discord.Message]:
    # An archived thread is not among the channels that the socket announces.
    channel = client.get_channel(channel_id) or await client.fetch_channel(channel_id)
    if not isinstance(channel, discord.TextChannel | discord.VoiceChannel | discord.Thread):
        return []
    if (channel.last_message_id or 0) <= after.id:
        return []
    newest = channel.history(limit=_MOST_IN_A_CHANNEL, after=after, oldest_first=False)
    messages = [each async for each in newest]
    if not messages and not channel.guild.unavailable and not _may_read(channel):
        listener.notify_owners(
            f"Hydra cannot see what was written in Discord's #{channel.name} while it was away. "
            'Give its role "Read Message History" there.'
        )
    if len(messages) == _MOST_IN_A_CHANNEL and is_known:
        listener.notify_owners(
            f"Hydra read only the newest {_MOST_IN_A_CHANNEL} messages that were written in "
            f"Discord's #{channel.name} while it was away. Send any earlier request again."
        )
    return messages


def _written_in(guild: discord.Guild) -> list[discord.TextChannel | discord.Thread]:
    return [*guild.text_channels, *guild.threads]


def _may_read(channel: discord.TextChannel | discord.VoiceChannel | discord.Thread) -> bool:
    if not channel.guild.me or (isinstance(channel, discord.Thread) and not channel.parent):
        return False
    permissions = channel.permissions_for(channel.guild.me)
    return permissions.view_channel and permissions.read_message_history

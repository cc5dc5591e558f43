"""Handing messages and interactions to the listener."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import discord

from hydra_channels.discord import catch_up, dialect, inbound
from hydra_channels.discord.cursors import Cursors
from hydra_channels.discord.errors import translated
from hydra_channels.discord.poster import Poster
from hydra_channels.discord.roles import Roles
from hydra_channels.escapes import shorten
from hydra_channels.protocol import ChannelError, Incoming, Listener, group_conversation
from hydra_channels.unreadable import skipping_unreadable

log = logging.getLogger(__name__)

_LOOK_UP_SECONDS = 45
_INTERACTION_SECONDS = 1.5  # Discord fails an interaction that is not acknowledged in 3 s.


@dataclass
class Receiver:
    listener: Listener
    cursors: Cursors
    roles: Roles
    poster: Poster
    owners: Sequence[str]
    unread_guilds: set[int] = field(default_factory=set, init=False)
    """Those that were unavailable at the last catch-up, so that their channels were unknown."""
    _from_history: set[int] = field(default_factory=set, init=False)

    def expect(self, message: discord.Message) -> None:
        """Note a message's channel before it is queued, so that a crash cannot hide a new DM."""
        if not message.guild and not message.author.bot:
            self.cursors.watch(message.channel.id, inbound.home_of(message), message.id - 1)

    async def catch_up(self, client: discord.Client) -> None:
        for advice in self.roles.advice(client):
            self.listener.notify_owners(advice)
        await catch_up.watch_direct(client, self.cursors, self.owners)
        await asyncio.gather(*(self._read_again(client, *m) for m in self.listener.unfinished()))
        self.listener.caught_up()
        self.unread_guilds = {guild.id for guild in client.guilds if guild.unavailable}
        messages = await catch_up.missed(client, self.cursors, self.listener)
        for message in messages:
            await self._pass_on(client, message)
        self._from_history.clear()
        self._from_history.update(message.id for message in messages)
        if messages:
            self._advance_elsewhere(messages[-1].id)

    async def message(self, client: discord.Client, message: discord.Message) -> None:
        """Pass on one message.

        If this raises, no cursor has moved, and the next catch-up finds the message.
        """
        # Judged again, talk from before Hydra joined a thread would count as meant for it.
        if message.id not in self._from_history:
            await self._pass_on(client, message)
        self._advance_elsewhere(message.id)

    async def edit(self, client: discord.Client, message: discord.Message) -> None:
        """Pass on a message's new version. Discord reports a pin or a preview the same way."""
        assert client.user
        if message.edited_at and (new := inbound.translate(message, client.user.id, self.listener)):
            new = replace(new, edited_at=message.edited_at.timestamp())
            guild = message.guild.id if message.guild else None
            await self._receive(client, new, message.author, guild, _LOOK_UP_SECONDS)

    async def interaction(self, client: discord.Client, interaction: discord.Interaction) -> None:
        if not (incoming := inbound.translate_interaction(interaction)):
            return
        if not interaction.guild_id and interaction.channel_id:
            self.cursors.watch(interaction.channel_id, incoming.conversation, interaction.id)
        # A slash command leaves no message behind, and Discord demands a response to it.
        response = None if incoming.pressed else dialect.code(shorten(incoming.text, 300))
        try:
            await self._receive(
                client, incoming, interaction.user, interaction.guild_id, _INTERACTION_SECONDS
            )
            await self.listener.stored()
        except Exception:
            log.exception("An interaction could not be taken in")
            response = "Hydra could not take that in. Try it again."
        try:
            async with translated(10):
                if response is None:
                    await interaction.response.defer()
                else:  # For the sender's eyes only, since a command may hold a code.
                    await interaction.response.send_message(
                        response,
                        ephemeral=True,
                        suppress_embeds=True,
                        allowed_mentions=discord.AllowedMentions.none(),
                    )
        except ChannelError as error:
            log.warning("An interaction was not acknowledged: %s", error)

    async def _read_again(self, client: discord.Client, conversation: str, key: str) -> None:
        if not key.isdecimal():  # An interaction leaves no message.
            return
        try:
            with skipping_unreadable("Discord", self.listener):
                if now := await catch_up.as_it_is_now(client, self.cursors, conversation, int(key)):
                    await self.edit(client, now)
                else:
                    self.listener.deleted(key)
        except ChannelError as error:
            log.warning("A message that waits could not be read again: %s", error)

    def _advance_elsewhere(self, message: int) -> None:
        if not self.unread_guilds:
            self.cursors.advance_elsewhere(message)

    async def _pass_on(self, client: discord.Client, message: discord.Message) -> None:
        assert client.user
        channel, incoming = message.channel.id, None
        with skipping_unreadable("Discord", self.listener):
            incoming = inbound.translate(message, client.user.id, self.listener)
        if incoming:
            self.cursors.watch(channel, inbound.home_of(message), message.id - 1)
            if incoming.conversation == group_conversation(channel, message.id):
                self.poster.expect_thread(message.id, incoming.text)
            guild = message.guild.id if message.guild else None
            await self._receive(client, incoming, message.author, guild, _LOOK_UP_SECONDS)
        self.cursors.advance(channel, message.id)

    async def _receive(
        self,
        client: discord.Client,
        incoming: Incoming,
        sender: discord.User | discord.Member,
        guild: int | None,
        seconds: float,
    ) -> None:
        vouched = await self.roles.vouch(client, sender, guild, seconds)
        is_open = guild is not None and guild == self.roles.guild_id
        self.listener.receive(replace(incoming, vouched=vouched, open_place=is_open))

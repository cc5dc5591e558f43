"""Who holds one of the roles that the owner allowed."""

import asyncio
import re
import time
from collections.abc import Iterator, Mapping, Sequence

import discord

from hydra_channels.bounded import keep
from hydra_channels.discord.errors import Code, Rejected, translated
from hydra_channels.protocol import Listener, Unavailable

_ID = re.compile(r"\d{15,}")
_FRESH_SECONDS = 60
_OUTAGE_SECONDS = 3  # Everyone else is waiting.
_MOST_CACHED = 1000
_ROUND_SECONDS, _GAP_SECONDS = 300, 0.5


class Roles:
    def __init__(self, guild_id: int | None, allowed: Sequence[str]) -> None:
        self.guild_id = guild_id
        self._allowed = tuple(allowed)
        self._cache: dict[int, tuple[float, bool | None]] = {}

    async def vouch(
        self,
        client: discord.Client,
        sender: discord.User | discord.Member,
        written_in: int | None,
        seconds: float,
    ) -> bool | None:
        """Whether the sender holds an allowed role; None if that is not known.

        `written_in` is a guild's id, or None for a direct message.
        """
        if written_in not in (None, self.guild_id) or not (guild := self._guild(client)):
            return False
        if isinstance(sender, discord.Member) and not guild.unavailable:
            return self._note(sender.id, self._admits(_by_id(sender.roles)))
        until, held = self._cache.get(sender.id, (0, False))
        if time.monotonic() < until and (held is not None or guild.unavailable):
            return held
        if guild.unavailable:
            return self._note(sender.id, await self._ask(client, sender.id, seconds))
        try:
            async with translated(seconds):
                member = await guild.fetch_member(sender.id)
        except Rejected:
            return self._note(sender.id, False)
        return self._note(sender.id, self._admits(_by_id(member.roles)))

    async def watch(self, client: discord.Client, listener: Listener) -> None:
        """Find those who have lost their role and do not write, since their tasks would go on.

        Discord announces it only to bots with a privileged intent.
        """
        while True:
            for sender in listener.vouched():
                held = bool(self._guild(client)) and await self._ask(client, int(sender))
                if held is False:
                    self._note(int(sender), False)
                    listener.lapsed(sender)
                await asyncio.sleep(_GAP_SECONDS)
            await asyncio.sleep(_ROUND_SECONDS)

    def advice(self, client: discord.Client) -> Iterator[str]:
        guild = client.get_guild(self.guild_id or 0)
        if not (guild and guild.unavailable):
            yield from self.mistakes(_by_id(guild.roles) if guild else None)

    def mistakes(self, roles: Mapping[int, str] | None) -> Iterator[str]:
        """What is wrong with the settings for roles.

        `roles` are those of the configured server; None if the bot is not in it.
        """
        if not self.guild_id:
            if self._allowed:
                yield "DISCORD_ALLOWED_ROLES admits nobody until DISCORD_GUILD_ID names its server."
        elif roles is None:
            yield (
                "The Discord bot is not in the server that DISCORD_GUILD_ID names. "
                "Invite it there, or correct the id."
            )
        else:
            for entry in self._allowed:
                if not _is_among(entry, roles):
                    yield (
                        f'DISCORD_ALLOWED_ROLES names "{entry}", which is not a role in '
                        "that server. Capitals count; the role's id also works."
                    )

    def _guild(self, client: discord.Client) -> discord.Guild | None:
        """The server whose roles admit people, if any do."""
        return client.get_guild(self.guild_id) if self._allowed and self.guild_id else None

    async def _ask(
        self, client: discord.Client, user: int, seconds: float = _OUTAGE_SECONDS
    ) -> bool | None:
        """Look up a user's roles over HTTP alone, which works in an outage of the server too."""
        assert self.guild_id
        try:
            async with translated(min(seconds, _OUTAGE_SECONDS)):
                member = await client.http.get_member(self.guild_id, user)
                roles = await client.http.get_roles(self.guild_id)
        except Rejected as refusal:
            return False if refusal.code == Code.UNKNOWN_MEMBER else None
        except Unavailable:
            return None
        held = {self.guild_id, *map(int, member["roles"])}  # The first is @everyone.
        return self._admits({int(r["id"]): r["name"] for r in roles if int(r["id"]) in held})

    def _admits(self, held: Mapping[int, str]) -> bool:
        return any(_is_among(entry, held) for entry in self._allowed)

    def _note(self, user: int, held: bool | None) -> bool | None:
        keep(self._cache, user, (time.monotonic() + _FRESH_SECONDS, held), _MOST_CACHED)
        return held


def _by_id(roles: Sequence[discord.Role]) -> dict[int, str]:
    return {role.id: role.name for role in roles}


def _is_among(entry: str, roles: Mapping[int, str]) -> bool:
    """Whether an allowed id or name is among the roles.

    An id never matches a name, or a role could be named after an allowed one's id.
    """
    return int(entry) in roles if _ID.fullmatch(entry) else entry in roles.values()

"""discord.py's errors, as the protocol's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum

import aiohttp
import discord

from hydra_channels.protocol import BadCredentials, ChannelError, Refused, SlowDown, Unavailable

_BAD_TOKEN = (
    "Discord does not accept DISCORD_TOKEN. In the Developer Portal, open Bot, press Reset Token "
    "and copy the new one."
)
_CLOSED_FOR_BAD_TOKEN = 4004


class Code(IntEnum):
    UNKNOWN_CHANNEL = 10003
    UNKNOWN_MEMBER = 10007
    UNKNOWN_MESSAGE = 10008
    MISSING_ACCESS = 50001
    NOT_THE_AUTHOR = 50005
    MISSING_PERMISSIONS = 50013
    INVALID_BODY = 50035
    THREAD_ARCHIVED = 50083
    REPLY_NEEDS_HISTORY = 160002
    THREAD_EXISTS = 160004


class Rejected(Refused):
    """A refusal that carries Discord's own error code."""

    def __init__(self, text: str, code: int) -> None:
        super().__init__(text)
        self.code = code

    @property
    def for_permission(self) -> bool:
        return self.code in (Code.MISSING_ACCESS, Code.MISSING_PERMISSIONS)


@asynccontextmanager
async def translated(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
        raise _translate(error) from None


def _translate(error: Exception) -> ChannelError:
    match error:
        case discord.RateLimited():
            return SlowDown(error.retry_after)
        case discord.LoginFailure() | discord.HTTPException(status=401):
            return BadCredentials(_BAD_TOKEN)
        case discord.ConnectionClosed():
            if error.code == _CLOSED_FOR_BAD_TOKEN:
                return BadCredentials(_BAD_TOKEN)
            return Unavailable(f"Discord closed the connection with code {error.code}")
        case discord.HTTPException():
            # With no code, the answer is from a proxy or a firewall in front of Discord.
            if error.status < 500 and error.status != 429 and (error.code or error.status == 413):
                return Rejected(error.text, error.code)
            return Unavailable(f"Discord answered HTTP {error.status}")
    return Unavailable(f"Discord cannot be reached ({type(error).__name__})")

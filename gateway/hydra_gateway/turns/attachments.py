"""Fetching what a sender attached. Only a running turn does, so a stranger's files never load."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from hydra_channels.protocol import Attachment, Channel, ChannelError, Unavailable
from hydra_channels.quoting import code, escape
from hydra_gateway.identity import channel_of
from hydra_gateway.timing import Timing
from hydra_gateway.turns.records import Turn
from hydra_gateway.turns.runner import TurnError

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_TRIES = 4


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


class Attachments:
    def __init__(self, channels: Mapping[str, Channel], timing: Timing) -> None:
        self._channels, self._timing = channels, timing

    async def images(self, turn: Turn) -> list[Image]:
        """Anything else that is attached ends the turn, rather than being silently left out."""
        channel = self._channels[channel_of(turn.conversation)]
        for each in turn.attachments:
            if each.size > channel.limits.download_bytes:
                raise TurnError(
                    f"{code(each.name)} is over the limit of "
                    f"{channel.limits.download_bytes // 2**20} MB. Send something smaller."
                )
            if each.media_type.startswith("audio/"):
                raise TurnError("Voice is not available here. Please send text.")
            if each.media_type not in _IMAGE_TYPES:
                raise TurnError(f"I cannot read {code(each.name)}. Please send text or a picture.")
        return [Image(a.media_type, await self._fetch(channel, a)) for a in turn.attachments]

    async def _fetch(self, channel: Channel, attachment: Attachment) -> bytes:
        failures = 0
        while True:
            try:
                return await channel.download(attachment)
            except ChannelError as error:
                failures += 1
                if failures == _TRIES or not isinstance(error, Unavailable):
                    raise TurnError(
                        f"{code(attachment.name)} could not be downloaded "
                        f"({escape(str(error))}). Please send it again."
                    ) from None
                await asyncio.sleep(self._timing.backoff(failures))

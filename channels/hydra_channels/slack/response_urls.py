"""The addresses through which a command can be answered in a channel that the bot is not in."""

import time
from dataclasses import dataclass

from hydra_channels.bounded import keep

_USES, _SECONDS = 5, 30 * 60  # What Slack allows for each.
_MOST_CHANNELS = 200


@dataclass
class ResponseUrl:
    address: str
    expires_at: float
    is_first: bool
    """The channel has had none before."""
    uses: int = 0


class ResponseUrls:
    def __init__(self) -> None:
        self._newest: dict[str, ResponseUrl] = {}

    def note(self, channel: str, address: str | None) -> None:
        if address:
            url = ResponseUrl(address, time.time() + _SECONDS, channel not in self._newest)
            keep(self._newest, channel, url, _MOST_CHANNELS)

    def usable(self, channel: str) -> ResponseUrl | None:
        url = self._newest.get(channel)
        return url if url and url.uses < _USES and time.time() < url.expires_at else None

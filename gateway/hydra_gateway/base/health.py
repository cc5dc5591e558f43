"""How each channel is doing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from hydra_gateway.base.identity import TERMINAL
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing


class Connection(StrEnum):
    CONNECTING = "connecting"
    """Making the first connection since the start."""
    CONNECTED = "connected"
    FAILING = "failing"


@dataclass
class ChannelHealth:
    trouble: str | None = Connection.CONNECTING
    failures: int = 0
    last_message_at: float | None = None
    last_progress_at: float | None = None
    """When the platform last answered a poll or a heartbeat."""
    reconnect: Callable[[], None] = lambda: None

    @property
    def connection(self) -> Connection:
        if self.trouble is Connection.CONNECTING:
            return Connection.CONNECTING
        return Connection.FAILING if self.trouble else Connection.CONNECTED


class Health:
    def __init__(self, channels: Iterable[str], timing: Timing) -> None:
        self.channels = {name: ChannelHealth() for name in channels if name != TERMINAL}
        self.reporters: list[Callable[[], str | None]] = []
        """Each adds a line of plain text to an owner's /status."""
        self._timing, self.started_at = timing, timing.now()

    def report(self) -> list[str]:
        return [
            f"Up for {duration(self._timing.now() - self.started_at)}",
            *(f"{name.capitalize()}: {self.describe(name)}" for name in self.channels),
            *filter(None, (reporter() for reporter in self.reporters)),
        ]

    def describe(self, channel: str) -> str:
        health, now = self.channels[channel], self._timing.now()
        times = {"progress": health.last_progress_at, "message": health.last_message_at}
        ages = (f"last {what} {duration(now - at)} ago" for what, at in times.items() if at)
        return ", ".join((health.trouble or Connection.CONNECTED, *ages))

"""How each channel is doing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hydra_gateway.identity import TERMINAL
from hydra_gateway.timing import Timing, duration


@dataclass
class ChannelHealth:
    trouble: str | None = "connecting"
    failures: int = 0
    last_message_at: float | None = None
    last_progress_at: float | None = None
    """When the platform last answered a poll or a heartbeat."""
    reconnect: Callable[[], None] = lambda: None


class Health:
    def __init__(self, channels: Iterable[str], timing: Timing) -> None:
        self.channels = {name: ChannelHealth() for name in channels if name != TERMINAL}
        self.reporters: list[Callable[[], str | None]] = []
        """Each adds a line of plain text to an owner's /status."""
        self._timing, self.started_at = timing, timing.now()

    def report(self) -> list[str]:
        now = self._timing.now()
        lines = [f"Up for {duration(now - self.started_at)}"]
        for name, each in self.channels.items():
            times = {"progress": each.last_progress_at, "message": each.last_message_at}
            ages = (f"last {what} {duration(now - at)} ago" for what, at in times.items() if at)
            lines.append(f"{name.capitalize()}: " + ", ".join((each.trouble or "connected", *ages)))
        return [*lines, *filter(None, (reporter() for reporter in self.reporters))]

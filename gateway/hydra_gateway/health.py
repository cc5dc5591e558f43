"""How each channel is doing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hydra_gateway.timing import Timing, duration


@dataclass
class ChannelHealth:
    trouble: str | None = "connecting"
    failures: int = 0
    last_message_at: float | None = None


class Health:
    def __init__(self, channels: Iterable[str], timing: Timing) -> None:
        self.channels = {name: ChannelHealth() for name in channels}
        self.reporters: list[Callable[[], str | None]] = []
        """Each adds a line of plain text to an owner's /status."""
        self._timing, self._started_at = timing, timing.now()

    def report(self) -> list[str]:
        now = self._timing.now()
        lines = [f"Up for {duration(now - self._started_at)}"]
        for name, each in self.channels.items():
            at = each.last_message_at
            heard = f", last message {duration(now - at)} ago" if at else ""
            lines.append(f"{name.capitalize()}: {each.trouble or 'connected'}{heard}")
        return [*lines, *filter(None, (reporter() for reporter in self.reporters))]

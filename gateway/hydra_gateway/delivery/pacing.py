"""Staying under a platform's flood limits."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

from hydra_channels.protocol import Limits, Pace
from hydra_gateway.identity import place_of


class Allowance:
    """A token bucket. `spare` is how many writes must remain for something more important."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._full_at = 0.0
        self._lines = {False: asyncio.Lock(), True: asyncio.Lock()}

    @property
    def half(self) -> int:
        return self._pace.burst // 2

    def wait(self, spare: int = 0) -> float:
        usable = max(0, self._pace.burst - 1 - spare)
        return self.until_full() - usable * self._pace.interval

    def until_full(self) -> float:
        return self._full_at - time.monotonic()

    def take(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self._pace.interval

    async def queue(self, *, yielding: bool) -> None:
        """Wait in line for one write. Those who yield leave half of a burst to the others."""
        async with self._lines[yielding]:
            while (wait := self.wait(self.half if yielding else 0)) > 0:
                await asyncio.sleep(wait)
            self.take()


@dataclass(frozen=True)
class Shared:
    """The allowances that a conversation has in common with others."""

    writes: tuple[Allowance, ...]
    edits: Allowance

    def needed(self, *, edit: bool) -> tuple[Allowance, ...]:
        return (self.edits, *self.writes) if edit else self.writes


class Allowances:
    """One channel's."""

    def __init__(self, limits: Limits) -> None:
        self._overall, self._edits = Allowance(limits.overall_pace), Allowance(limits.edit_pace)
        self._places: dict[str, Allowance] = defaultdict(lambda: Allowance(limits.place_pace))

    def shared_by(self, conversation: str) -> Shared:
        place = place_of(conversation)
        return Shared(
            (self._places[place], self._overall) if place else (self._overall,), self._edits
        )


def edit_gap(first_gap: float, edits: int) -> float:
    """Platforms punish hundreds of edits to one reply, however evenly they are spaced."""
    return first_gap * min(1 + edits / 10, 15)

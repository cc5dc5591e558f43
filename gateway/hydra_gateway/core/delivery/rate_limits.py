"""Staying under a platform's flood limits."""

import asyncio
import time
from collections import defaultdict

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Limits, Pace
from hydra_gateway.base.identity import place_of
from hydra_gateway.core.delivery.post import Priority

FIRST_WORDS_WAIT = 0.005
"""Seconds. An answer that comes all at once is then one write, and not a word and an edit."""
_GROUPED_FOR = 0.12
"""Seconds. A line of writes goes out a few at a time, which takes less CPU than one by one."""
_TYPING_PACE = Pace(0.2, burst=10)  # In a crowd, the connections are needed for the answers.


class RateLimiter:
    """A token bucket. `spare` is how many writes must remain for something more important."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._full_at = 0.0
        self._queues = {priority: asyncio.Lock() for priority in Priority}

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

    async def queue(self, priority: Priority) -> None:
        """Wait in line for one write. Commands go first, and the others leave some of a burst."""
        left = {Priority.STRANGER: self.half, Priority.NORMAL: self._pace.burst // 10}
        spare = left.get(priority, 0)
        commands = None if priority is Priority.COMMAND else self._queues[Priority.COMMAND]
        async with self._queues[priority]:
            while (wait := self.wait(spare)) > 0 or (commands and commands.locked()):
                grouped = min(_GROUPED_FOR, self.until_full()) if commands else 0
                await asyncio.sleep(max(wait, grouped) if wait > 0 else self._pace.interval)
            self.take()


@frozen
class SharedRateLimiter:
    """The rate limiters that a conversation shares with others."""

    writes: tuple[RateLimiter, ...]
    edits: RateLimiter
    typing: RateLimiter

    def may_show_typing(self) -> bool:
        if allowed := self.typing.wait() <= 0:
            self.typing.take()
        return allowed

    def needed(self, *, edit: bool) -> tuple[RateLimiter, ...]:
        return (self.edits, *self.writes) if edit else self.writes


class ChannelRateLimiters:
    """Rate limiters for one channel."""

    def __init__(self, limits: Limits) -> None:
        self._overall, self._edits = RateLimiter(limits.overall_pace), RateLimiter(limits.edit_pace)
        self._typing = RateLimiter(_TYPING_PACE)
        self._places: dict[str, RateLimiter] = defaultdict(lambda: RateLimiter(limits.place_pace))
        self._conversation_pace = limits.conversation_pace
        self._kept: dict[str, RateLimiter] = {}

    def own(self, conversation: str) -> RateLimiter:
        return self._kept.pop(conversation, None) or RateLimiter(self._conversation_pace)

    def keep(self, conversation: str, own: RateLimiter) -> None:
        """Until it is full, so that a conversation's next post knows of its last writes."""
        self._kept[conversation] = own
        self.count_kept()

    def count_kept(self) -> int:
        while self._kept and self._kept[oldest := next(iter(self._kept))].until_full() <= 0:
            del self._kept[oldest]
        return len(self._kept)

    def shared_by(self, conversation: str) -> SharedRateLimiter:
        place = place_of(conversation)
        writes = (self._places[place], self._overall) if place else (self._overall,)
        return SharedRateLimiter(writes, self._edits, self._typing)


def first_text_delay(limits: Limits, busy_conversations: int) -> float:
    """Seconds to hold back a stream's first text.

    When many conversations are busy, an answer that finishes meanwhile costs one write instead of
    two.
    """
    return min(3, max(0, busy_conversations - 1) * limits.overall_pace.interval)


def edit_gap(first_gap: float, edits: int) -> float:
    """Seconds until a streamed reply's next edit, which grow with each one.

    Platforms punish hundreds of edits to one reply, however evenly they are spaced.
    """
    return first_gap * min(1 + edits / 10, 15)

"""Rationing logins: Discord resets the token of a bot that makes 1,000 in a day."""

import time

from hydra_channels.protocol import Listener, SlowDown

BURST = 20
_INTERVAL = 120  # With the burst, 740 a day at most.
_NAME = "logins"


class TooManyLogins(SlowDown):
    def __str__(self) -> str:
        return "waiting before the next login, because Discord allows only 1,000 a day"


class Logins:
    """A token bucket, stored so that a crash loop drains it too."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def check(self) -> None:
        wait = self._full_at() - time.time() - (BURST - 1) * _INTERVAL
        if wait > 0:
            raise TooManyLogins(wait)

    def take(self) -> None:
        self.check()
        self._listener.remember(_NAME, self._full_at() + _INTERVAL)

    def _full_at(self) -> float:
        now = time.time()
        stored: float = self._listener.recall(_NAME) or 0
        if stored > (empty := now + BURST * _INTERVAL):  # The clock was set back.
            self._listener.remember(_NAME, stored := empty)
        return max(now, stored)

"""When to read a model's stream. Its text is shown only once a second, so reading can wait."""

import asyncio
import time

from hydra_gateway.timing import BREATH

# In seconds.
_LONG_ANSWER, _GATHERING = 1.0, 0.05
_NO_WAIT, _LONGEST_STINT = 0.001, 0.004


class Turnstile:
    """Shared by streams, so that neither a backlog nor a crowd of them holds up the event loop."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._busy_since: float | None = None

    async def pass_through(self) -> None:
        if self._busy_since is None:
            self._busy_since = time.monotonic()
            asyncio.get_running_loop().call_soon(self._loop_has_turned)
        elif time.monotonic() - self._busy_since > _LONGEST_STINT:
            async with self._line:
                await asyncio.sleep(BREATH)

    def _loop_has_turned(self) -> None:
        self._busy_since = None


class Gathering:
    """Waking for each token costs more than reading it, so those of a long, fast answer gather."""

    def __init__(self) -> None:
        self._began = self._asked_at = time.monotonic()
        self._is_due = False

    async def before_reading(self) -> None:
        if self._is_due:
            await asyncio.sleep(_GATHERING)
        self._asked_at = time.monotonic()

    def has_read(self) -> None:
        now = time.monotonic()
        is_fast = _NO_WAIT < now - self._asked_at < _GATHERING / 3
        self._is_due = is_fast and now - self._began > _LONG_ANSWER

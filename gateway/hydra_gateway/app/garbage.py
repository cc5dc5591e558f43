"""Timing garbage collections, each of which stalls the event loop."""

import asyncio
import gc
import sys
import time

from hydra_gateway.base.timing import next_tick

_BUSY = 0.01  # With more seconds of work than this in a second, there is no lull.
_CROWDED = 0.1  # With more than this, the young objects are collected.
_LULL_SECONDS = 30
_MOST_BUSY_SECONDS = 120  # With no lull, what outlives a second would pile up: 6 KB for each turn.
_SMALL_COLLECTIONS = 20  # After fewer, a full one has too little to find.
_MANY_MODULES = 20


async def collect_garbage(quiet_poll: float) -> None:
    """Collect the young objects in each crowded second, and all of them in a lull.

    Python goes by objects made less objects freed. While a crowd of turns ends, that never grows,
    and the garbage would be left to one long collection.
    """
    quiet_seconds, busy_seconds = 0.0, 0
    modules = len(sys.modules)
    while True:
        before, seconds = time.thread_time(), max(1, quiet_poll) if quiet_seconds else 1
        await next_tick(seconds)
        worked = time.thread_time() - before
        was_lull = quiet_seconds >= _LULL_SECONDS
        quiet_seconds = 0 if worked > _BUSY * seconds else quiet_seconds + seconds
        busy_seconds += not quiet_seconds
        is_new_lull = quiet_seconds >= _LULL_SECONDS and not was_lull
        has_enough_garbage = gc.get_count()[2] >= _SMALL_COLLECTIONS
        if (is_new_lull and has_enough_garbage) or busy_seconds == _MOST_BUSY_SECONDS:
            gc.collect()
            if len(sys.modules) >= modules + _MANY_MODULES:
                # Late imports would be most of each full collection's work. This also keeps any
                # cycle that is in use now, but it happens only a few times.
                modules = len(sys.modules)
                gc.freeze()
            await asyncio.to_thread(_return_free_memory)
            busy_seconds = 0
        elif worked > _CROWDED:
            gc.collect(1)


def _return_free_memory() -> None:
    """Linux's glibc keeps what is freed in the middle of its heap, unless it is asked."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

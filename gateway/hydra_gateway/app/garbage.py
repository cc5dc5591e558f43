"""Timing garbage collections, each of which stalls the event loop."""

import asyncio
import gc
import time

_BUSY = 0.01  # Seconds of work in a second.
_LULL_SECONDS = 30
_SMALL_COLLECTIONS = 20  # After fewer, a full one has too little to find.


async def collect_garbage() -> None:
    """Collect the young objects in each busy second, and all of them in a lull.

    Python goes by objects made less objects freed. While a crowd of turns ends, that never grows,
    and the garbage would be left to one long collection.
    """
    quiet_seconds = 0
    while True:
        worked = time.thread_time()
        await asyncio.sleep(1)
        quiet_seconds = 0 if time.thread_time() - worked > _BUSY else quiet_seconds + 1
        if not quiet_seconds:
            gc.collect(1)
        elif quiet_seconds == _LULL_SECONDS and gc.get_count()[2] >= _SMALL_COLLECTIONS:
            gc.collect()

"""`hydra-bot`, with an event loop that writes down whenever it could not attend to anything new.

Each line of the file named by STALLS is when a stall ended, its length, and the CPU time that the
loop's own thread spent in it. The last tells work apart from waiting for a busy machine.
"""

import asyncio
import os
import selectors
import time
from pathlib import Path

_LONGEST_WAIT = 0.01  # A thread that keeps the interpreter to itself shows as a late wake-up.
_NOTEWORTHY = 0.002


class WatchingSelector(selectors.DefaultSelector):
    def __init__(self, output):
        super().__init__()
        self._output, self._woke, self._cpu = output, time.monotonic(), time.thread_time()

    def select(self, timeout=None):
        now, cpu = time.monotonic(), time.thread_time()
        if now - self._woke > _NOTEWORTHY:
            print(now, now - self._woke, cpu - self._cpu, file=self._output, flush=True)
        wait = _LONGEST_WAIT if timeout is None else min(timeout, _LONGEST_WAIT)
        events = super().select(wait)
        self._woke, self._cpu = min(time.monotonic(), now + wait), time.thread_time()
        return events


if __name__ == "__main__":
    from hydra_gateway.cli.main import app

    with Path(os.environ.pop("STALLS")).open("a") as stalls:

        class Policy(asyncio.DefaultEventLoopPolicy):
            def new_event_loop(self):
                return asyncio.SelectorEventLoop(WatchingSelector(stalls))

        asyncio.set_event_loop_policy(Policy())
        app()

"""`hydra-bot`, with an event loop that writes down whenever it could not attend to anything new.

Each line of the file named by STALLS is when a stall ended, its length, and the CPU time that the
loop's own thread spent in it. The last tells work apart from waiting for a busy machine.

If STALL_CAUSES names a file, it is told what the loop was doing in each long stall.
"""

import asyncio
import gc
import os
import selectors
import signal
import time
import traceback
from collections import Counter
from pathlib import Path

_LONGEST_WAIT = 0.01  # A thread that keeps the interpreter to itself shows as a late wake-up.
_NOTEWORTHY, _LONG, _SAMPLE = 0.002, 0.025, 0.005


class WatchingSelector(selectors.DefaultSelector):
    def __init__(self, output):
        super().__init__()
        self._output, self._woke, self._cpu = output, time.monotonic(), time.thread_time()

    def select(self, timeout=None):
        now, cpu = time.monotonic(), time.thread_time()
        self.pass_ended(now, now - self._woke, cpu - self._cpu)
        wait = _LONGEST_WAIT if timeout is None else min(timeout, _LONGEST_WAIT)
        events = super().select(wait)
        self._woke, self._cpu = min(time.monotonic(), now + wait), time.thread_time()
        return events

    def pass_ended(self, at, seconds, cpu):
        if seconds > _NOTEWORTHY:
            print(at, seconds, cpu, file=self._output, flush=True)


class SamplingSelector(WatchingSelector):
    def __init__(self, output, causes):
        super().__init__(output)
        self._causes, self._places = causes, Counter()
        self._sampled = self._collecting = time.monotonic()
        gc.callbacks.append(self._collected)
        signal.signal(signal.SIGALRM, self._sample)
        signal.setitimer(signal.ITIMER_REAL, _SAMPLE, _SAMPLE)

    def close(self):
        signal.setitimer(signal.ITIMER_REAL, 0)
        super().close()

    def pass_ended(self, at, seconds, cpu):
        super().pass_ended(at, seconds, cpu)
        places, self._places = self._places, Counter()
        if seconds > _LONG:
            lines = [f"{1000 * each:8.0f} ms  {place}" for place, each in places.most_common(4)]
            with self._causes.open("a") as file:
                print(f"{1000 * seconds:.0f} ms, {1000 * cpu:.0f} of CPU", file=file)
                print(*lines, sep="\n", file=file)

    def _sample(self, number, frame):
        stack = [(each.f_code, line) for each, line in traceback.walk_stack(frame)]
        ours = [each for each in stack[1:] if "/hydra_" in each[0].co_filename]
        place = " < ".join(f"{code.co_qualname}:{line}" for code, line in [stack[0], *ours[:5]])
        before, self._sampled = self._sampled, time.monotonic()
        self._places[place] += self._sampled - before

    def _collected(self, phase, info):
        before, self._collecting = self._collecting, time.monotonic()
        if phase == "stop":
            place = f"collecting {info['collected']} of generation {info['generation']}"
            self._places[place] += self._collecting - before


if __name__ == "__main__":
    from hydra_gateway.cli.main import app

    causes = os.environ.pop("STALL_CAUSES", "")
    with Path(os.environ.pop("STALLS")).open("a") as stalls:

        class Policy(asyncio.DefaultEventLoopPolicy):
            def new_event_loop(self):
                return asyncio.SelectorEventLoop(
                    SamplingSelector(stalls, Path(causes)) if causes else WatchingSelector(stalls)
                )

        asyncio.set_event_loop_policy(Policy())
        app()

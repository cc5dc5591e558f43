import asyncio
import gc
import itertools
import time
import weakref

import pytest

from hydra_gateway.app.garbage import collect_garbage


class Cycle:
    def __init__(self):
        self.itself = self


async def test_old_garbage_is_collected_though_there_is_never_a_lull(monkeypatch):
    cycle, seconds = Cycle(), itertools.count()
    left = weakref.ref(cycle)
    gc.collect()  # It is now among the old objects.
    del cycle

    async def one_second_passes(_):
        if next(seconds) == 150:
            raise TimeoutError

    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(asyncio, "sleep", one_second_passes)
        patch.setattr(time, "thread_time", itertools.count().__next__)
        await collect_garbage()

    assert left() is None

import asyncio
import gc
import itertools
import platform
import sys
import time
import weakref
from types import ModuleType

import psutil
import pytest

from hydra_gateway.app.garbage import collect_garbage


class Cycle:
    def __init__(self):
        self.itself = self


async def busy_minutes_pass(monkeypatch, meanwhile=lambda: None):
    seconds = itertools.count()

    async def one_second_passes(_):
        meanwhile()
        if next(seconds) == 150:
            raise TimeoutError

    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(asyncio, "sleep", one_second_passes)
        patch.setattr(time, "thread_time", itertools.count().__next__)
        await collect_garbage(quiet_poll=3)


async def test_old_garbage_is_collected_though_there_is_never_a_lull(monkeypatch):
    left = weakref.ref(cycle := Cycle())
    gc.collect()  # It is now among the old objects.
    del cycle

    await busy_minutes_pass(monkeypatch)

    assert left() is None


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc needs to be asked.")
async def test_memory_that_was_freed_between_live_objects_goes_back(monkeypatch):
    blocks = [b"x" * (50_000 + number) for number in range(2000)]
    blocks = blocks[::10]
    before = psutil.Process().memory_info().rss

    await busy_minutes_pass(monkeypatch)

    assert before - psutil.Process().memory_info().rss > 50_000_000


async def test_what_is_imported_late_is_left_out_of_full_collections(monkeypatch):
    imported = [ModuleType(f"late{number}") for number in range(30)]

    def imports():
        for module in imported:
            monkeypatch.setitem(sys.modules, module.__name__, module)

    await busy_minutes_pass(monkeypatch, imports)

    assert set(map(id, imported)).isdisjoint(map(id, gc.get_objects()))

"""The one wait that tests use. It fails the test when the time is up."""

import asyncio
import contextlib
import os
import time

import psutil

PATIENCE = float(os.environ.get("TEST_PATIENCE", 60))


async def eventually(condition, explain=lambda: "it never came true"):
    """Wait until `condition()` gives something true, and return that."""
    __tracebackhide__ = True
    began = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE, explain()
        await asyncio.sleep(min(0.002 + waited / 100, 0.02))  # A long wait should cost little CPU.
    return found


def live_children(detail):
    """This process's children, each with that detail of it. Any may end while it is read."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            yield child, getattr(child, detail)()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

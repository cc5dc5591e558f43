"""Importing the larger modules at first need, without stalling the event loop."""

import asyncio
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_this_thread = threading.local()
_one_at_a_time = threading.Lock()
_is_over: dict[str, bool] = {}
"""For each module given to a thread, whether that has ended, well or badly."""


class NotImported(BaseException):
    """Not an `Exception`: it is no failure, and only the caller of `not_waiting` may catch it."""

    def __init__(self, module: str) -> None:
        self.module = module


def need(module: str) -> None:
    """Import it now, or raise NotImported where nothing may wait."""
    may_wait = getattr(_this_thread, "may_wait", True)
    if not may_wait and not _is_over.get(module, module in sys.modules):
        raise NotImported(module)
    import_module(module)


@contextmanager
def not_waiting() -> Iterator[None]:
    _this_thread.may_wait = False
    try:
        yield
    finally:
        _this_thread.may_wait = True


async def import_in_thread(module: str) -> None:
    def load() -> None:
        with _one_at_a_time:
            try:
                import_module(module)
            finally:
                _is_over[module] = True

    if not _is_over.setdefault(module, module in sys.modules):
        await asyncio.to_thread(load)

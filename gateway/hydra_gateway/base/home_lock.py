"""One Hydra for each home."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class HomeInUse(Exception):
    """Another process holds the lock."""


@contextmanager
def holding_home(home: Path) -> Iterator[None]:
    with (home / "hydra.lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HomeInUse from None
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A child that is being forked still has a copy.

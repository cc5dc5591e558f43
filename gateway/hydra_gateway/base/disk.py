"""Making a write outlast a power cut."""

import fcntl
import os
from contextlib import suppress


def flush_to_disk(descriptor: int) -> None:
    """On macOS, fsync alone leaves the data in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Network drives refuse it.
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)

"""A message that Hydra cannot read must not hold up those behind it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from hydra_channels.protocol import Attachment, Listener

log = logging.getLogger(__name__)

UNREADABLE = (TypeError, LookupError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What an unexpected shape raises. A failure to store is none of these, and is tried again."""
NOTHING_READABLE = (Attachment("", "this kind of message", ""),)
"""The attachments of a message that would otherwise be empty, so that its sender is told."""


@contextmanager
def skipping_unreadable(platform: str, listener: Listener) -> Iterator[None]:
    try:
        yield
    except UNREADABLE:
        log.exception("A %s message cannot be read", platform)
        listener.notify_owners(
            f"Hydra skipped a {platform} message of a kind that it cannot read. If it was meant "
            "for Hydra, send it again as plain text. Upgrading Hydra may help."
        )

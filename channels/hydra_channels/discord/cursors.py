"""How far Hydra has read in each Discord channel. Message ids grow with time."""

import asyncio
import logging
from dataclasses import dataclass

from discord.utils import time_snowflake, utcnow

from hydra_channels.protocol import Listener

log = logging.getLogger(__name__)

MOST_CHANNELS = 200
_SAVE_AFTER = 5.0  # A crash before then repeats a few messages, which the gateway drops.
_NAME = "cursors"


@dataclass
class _Cursor:
    conversation: str
    read: int


class Cursors:
    def __init__(self) -> None:
        self._known: dict[int, _Cursor] = {}  # The least recently active comes first.
        self._elsewhere = 0  # The cursor of every channel that has none of its own.
        self._listener: Listener | None = None
        self._saving: asyncio.TimerHandle | None = None

    def load(self, listener: Listener) -> None:
        if listener is self._listener:
            return
        stored = listener.recall(_NAME) or {"elsewhere": time_snowflake(utcnow()), "known": []}
        self._listener, self._elsewhere = listener, stored["elsewhere"]
        written_to = self._known
        self._known = {channel: _Cursor(name, read) for channel, name, read in stored["known"]}
        for channel, cursor in written_to.items():
            self.watch(channel, cursor.conversation, cursor.read)
        self.save()

    def known(self) -> dict[int, str]:
        """Each watched channel's conversation."""
        return {channel: cursor.conversation for channel, cursor in self._known.items()}

    def channel_of(self, conversation: str) -> int | None:
        for channel, cursor in reversed(self._known.items()):
            if cursor.conversation == conversation:
                return channel
        return None

    def read_in(self, channel: int) -> int:
        return self._known[channel].read if channel in self._known else self._elsewhere

    def watch(self, channel: int, conversation: str, read: int) -> None:
        """Start tracking a channel.

        It is stored at once, because Discord has no list of a bot's direct conversations.
        """
        if channel in self._known:
            return
        if len(self._known) >= MOST_CHANNELS:
            del self._known[self._first_to_evict()]
        self._known[channel] = _Cursor(conversation, min(read, self._elsewhere or read))
        self.save()

    def forget(self, channel: int) -> None:
        if self._known.pop(channel, None):
            self._save_soon()

    def advance(self, channel: int, message: int) -> None:
        if not (cursor := self._known.pop(channel, None)):
            return
        self._known[channel] = cursor
        cursor.read = max(cursor.read, message)
        self._save_soon()

    def advance_elsewhere(self, message: int) -> None:
        self._elsewhere = max(self._elsewhere, message)
        self._save_soon()

    def flush(self) -> None:
        if self._saving:
            self.save()

    def save(self) -> None:
        if self._saving:
            self._saving.cancel()
            self._saving = None
        if not self._listener:
            return
        known = [[channel, c.conversation, c.read] for channel, c in self._known.items()]
        try:
            self._listener.remember(_NAME, {"elsewhere": self._elsewhere, "known": known})
        except Exception:  # It must not fail a send that has gone out. The next save makes it up.
            log.exception("The place reached in Discord's messages could not be stored")

    def _save_soon(self) -> None:
        if not self._saving:
            self._saving = asyncio.get_running_loop().call_later(_SAVE_AFTER, self.save)

    def _first_to_evict(self) -> int:
        """The channel to forget first: one in which Hydra takes no part, if there is any.

        A crowd of strangers must not push out the people whom Hydra works for.
        """
        for channel, cursor in self._known.items():
            if not (self._listener and self._listener.takes_part_in(cursor.conversation)):
                return channel
        return next(iter(self._known))

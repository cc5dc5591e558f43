"""A burst of updates, stored as they came, so that Telegram will serve those behind them.

Telegram's queue can only be read in order. Out of it, commands and presses can go first.
"""

from collections import deque
from contextlib import suppress
from typing import Any

from hydra_channels.protocol import Listener
from hydra_channels.unreadable import UNREADABLE

RawUpdate = dict[str, Any]

_MOST_UPDATES, _MOST_BATCHES = 3000, 200


class Backlog:
    """True while any batch is stored. After a restart, the listener drops what it has had."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._sizes: list[int] = []
        self._chats: dict[int | None, deque[RawUpdate]] = {}
        self._commands: deque[RawUpdate] = deque()
        while batch := listener.recall(_name(len(self._sizes))):
            self._queue(batch)

    def __bool__(self) -> bool:
        return bool(self._sizes)

    @property
    def is_full(self) -> bool:
        return len(self._sizes) >= _MOST_BATCHES or sum(self._sizes) >= _MOST_UPDATES

    @property
    def has_command(self) -> bool:
        return bool(self._commands)

    def add(self, batch: list[RawUpdate]) -> None:
        if batch:
            self._listener.remember(_name(len(self._sizes)), batch)
            self._queue(batch)

    def take(self) -> RawUpdate | None:
        """The next update. A command passes other chats, but nothing in its own."""
        if not self._chats:
            return None
        chat = _chat(self._commands[0]) if self._commands else next(iter(self._chats))
        update = self._chats[chat].popleft()
        if not self._chats[chat]:
            del self._chats[chat]
        if self._commands and update is self._commands[0]:
            self._commands.popleft()
        return update

    def has_more_from_chat_of(self, update: RawUpdate) -> bool:
        return _chat(update) in self._chats

    def drop_batch(self) -> None:
        """Call once all are handled. The last goes first, so that a crash leaves no gap."""
        self._listener.remember(_name(len(self._sizes) - 1), None)
        self._sizes.pop()

    def _queue(self, batch: list[RawUpdate]) -> None:
        self._sizes.append(len(batch))
        for update in batch:
            self._chats.setdefault(_chat(update), deque()).append(update)
            if _is_command(update):
                self._commands.append(update)


def _name(number: int) -> str:
    return f"backlog {number}"


def _chat(update: RawUpdate) -> int | None:
    with suppress(*UNREADABLE):
        holder = update.get("callback_query", update)
        return int((holder.get("message") or holder["edited_message"])["chat"]["id"])
    return None


def _is_command(update: RawUpdate) -> bool:
    with suppress(*UNREADABLE):
        return "callback_query" in update or bool(update["message"]["text"].startswith("/"))
    return False

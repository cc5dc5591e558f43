"""Keeping the pieces of an album or a split paste together.

They are several messages, and in a group only one of them mentions the bot. The mention is
stored, so that the rest get through after a restart. Those before it may not be meant for Hydra,
so they are held only in memory, and the poll leaves them with Telegram for a moment.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from hydra_channels.bounded import keep
from hydra_channels.protocol import Incoming, Listener
from hydra_channels.unreadable import UNREADABLE

SPLIT_PASTE = 4000
_PASTE_SECONDS = 3  # Between the platform's own timestamps, so that a backlog reads the same.
_MOST_GROUPS = 200
_MOST_HELD = 50
_NAME = "called pieces"


@dataclass
class _PieceGroup:
    sent_at: float
    called: bool = False
    held: list[Incoming] = field(default_factory=list)


class Pieces:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        stored = (listener.recall(_NAME) or {}).items()
        self._unfinished = {key: _PieceGroup(sent_at, called=True) for key, sent_at in stored}

    def admit(self, piece: Incoming, *, calls: bool) -> list[Incoming]:
        """What to pass on now, in the order of writing."""
        key = f"{piece.conversation} {piece.sender} {piece.album or ''}"
        group = self._unfinished.pop(key, None)
        if not group or not (piece.album or abs(piece.sent_at - group.sent_at) <= _PASTE_SECONDS):
            group = _PieceGroup(piece.sent_at)
        group.sent_at, group.called = piece.sent_at, group.called or calls
        pieces = [*group.held, piece][-_MOST_HELD:]
        group.held = [] if group.called else pieces
        if piece.album or len(piece.text) >= SPLIT_PASTE:
            keep(self._unfinished, key, group, _MOST_GROUPS)
            if group.called:
                called = {k: each.sent_at for k, each in self._unfinished.items() if each.called}
                self._listener.remember(_NAME, called)
        return pieces if group.called else []


def whole_of(update: Mapping[str, Any]) -> object:
    """A value that the unparsed pieces of one album or paste share."""
    with suppress(*UNREADABLE):
        message = update["message"]
        topic = message.get("is_topic_message") and message.get("message_thread_id")
        return message["chat"]["id"], topic, message["from"]["id"], message.get("media_group_id")
    return None


def may_precede_a_mention(update: Mapping[str, Any]) -> bool:
    """Whether an unparsed update is a group's album part, or long enough to be a paste's."""
    with suppress(*UNREADABLE):
        if (message := update.get("message")) and message["chat"]["type"] != "private":
            return "media_group_id" in message or len(message.get("text", "")) >= SPLIT_PASTE
    return False

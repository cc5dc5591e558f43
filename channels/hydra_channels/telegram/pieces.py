"""Keeping the pieces of an album or a split paste together.

They are several messages, and in a group only one of them mentions the bot.
"""

from dataclasses import dataclass, field

from hydra_channels.protocol import Incoming

SPLIT_PASTE = 4000
_PASTE_SECONDS = 3  # Between the platform's own timestamps, so that a backlog reads the same.
_MOST_WHOLES = 200
_MOST_HELD = 50


@dataclass
class _Whole:
    last: Incoming
    called: bool = False
    held: list[Incoming] = field(default_factory=list)


class Pieces:
    def __init__(self) -> None:
        self._unfinished: dict[tuple[str, str, str | None], _Whole] = {}

    def admit(self, piece: Incoming, *, calls: bool) -> list[Incoming]:
        """What to pass on now, in the order of writing."""
        key = (piece.conversation, piece.sender, piece.album)
        whole = self._unfinished.pop(key, None)
        if not whole or not (piece.album or piece.sent_at - whole.last.sent_at <= _PASTE_SECONDS):
            whole = _Whole(piece)
        whole.last, whole.called = piece, whole.called or calls
        pieces = [*whole.held, piece][-_MOST_HELD:]
        whole.held = [] if whole.called else pieces
        if piece.album or len(piece.text) >= SPLIT_PASTE:
            self._unfinished[key] = whole
            if len(self._unfinished) > _MOST_WHOLES:
                del self._unfinished[next(iter(self._unfinished))]
        return pieces if whole.called else []

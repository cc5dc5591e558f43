"""Keeping the pieces of an album or a split paste together.

They are several messages, and in a group only one of them mentions the bot.
"""

from dataclasses import dataclass, field

from hydra_channels.protocol import Incoming

SPLIT_PASTE = 4000
_PASTE_SECONDS = 3  # Between the platform's own timestamps, so that a backlog reads the same.
_MOST_GROUPS = 200
_MOST_HELD = 50


@dataclass
class _PieceGroup:
    last: Incoming
    called: bool = False
    held: list[Incoming] = field(default_factory=list)


class Pieces:
    def __init__(self) -> None:
        self._unfinished: dict[tuple[str, str, str | None], _PieceGroup] = {}

    def admit(self, piece: Incoming, *, calls: bool) -> list[Incoming]:
        """What to pass on now, in the order of writing."""
        key = (piece.conversation, piece.sender, piece.album)
        group = self._unfinished.pop(key, None)
        if not group or not (piece.album or piece.sent_at - group.last.sent_at <= _PASTE_SECONDS):
            group = _PieceGroup(piece)
        group.last, group.called = piece, group.called or calls
        pieces = [*group.held, piece][-_MOST_HELD:]
        group.held = [] if group.called else pieces
        if piece.album or len(piece.text) >= SPLIT_PASTE:
            self._unfinished[key] = group
            if len(self._unfinished) > _MOST_GROUPS:
                del self._unfinished[next(iter(self._unfinished))]
        return pieces if group.called else []

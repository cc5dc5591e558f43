"""Making one turn of what a client sent in pieces: an album, or a paste that was too long."""

from dataclasses import dataclass
from typing import Any

from hydra_gateway.core.turns.records import State, Turn

PAUSE = 1.5
"""How long a piece waits for the next. No other message waits at all."""
_PIECE = "piece"
_LONGEST_GAP = 3


@dataclass(frozen=True)
class Piece:
    album: str | None
    glue: str | None
    """For a paste, what goes between this piece and the next."""

    def marks(self, sent_at: float, now: float) -> dict[str, Any]:
        details = {_PIECE: {"album": self.album, "glue": self.glue, "sent_at": sent_at}}
        return {"details": details, "wake_at": now + PAUSE}


def continued_by(turn: Turn, others: list[Turn], now: float) -> Turn | None:
    if turn.task_id:
        return None
    album = turn.details.get(_PIECE, {}).get("album")
    for earlier in reversed(others):
        piece = earlier.details.get(_PIECE)
        if piece and earlier.state is State.QUEUED and earlier.sender == turn.sender:
            if album and album == piece["album"]:
                return earlier
            is_soon = (earlier.wake_at or 0) > now and turn.sent_at - piece[
                "sent_at"
            ] <= _LONGEST_GAP
            if piece["glue"] is not None and is_soon and not turn.route and not turn.attachments:
                return earlier
    return None


def joined(earlier: Turn, turn: Turn) -> dict[str, Any]:
    """The changes to the earlier one."""
    glue = earlier.details[_PIECE]["glue"]
    kept = {name: value for name, value in earlier.details.items() if name != _PIECE}
    return {
        "text": ("\n" if glue is None else glue).join(filter(None, (earlier.text, turn.text))),
        "quoted": "\n".join(dict.fromkeys(filter(None, (earlier.quoted, turn.quoted)))),
        "attachments": (*earlier.attachments, *turn.attachments),
        "route": earlier.route or turn.route,
        "aside": earlier.aside or turn.aside,
        "details": {**kept, **turn.details},
        "wake_at": turn.wake_at,
    }

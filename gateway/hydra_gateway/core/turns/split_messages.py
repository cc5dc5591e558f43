"""Making one turn of what a client sent in pieces: an album, or a paste that was too long."""

from dataclasses import replace
from typing import Any

from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.core.turns.records import State, Turn

PAUSE = 1.5
"""How long a piece waits for the next. No other message waits at all."""
_LONGEST_GAP = 3


def continued_by(turn: Turn, others: list[Turn], now: float) -> Turn | None:
    """The waiting turn, if any, that this message is the next piece of."""
    if turn.task_id:
        return None
    album = turn.details.piece and turn.details.piece.album
    for earlier in reversed(others):
        piece = earlier.details.piece
        if piece and earlier.state is State.QUEUED and earlier.sender == turn.sender:
            if album and album == piece.album:
                return earlier
            is_soon = (earlier.wake_at or 0) > now and turn.sent_at - piece.sent_at <= _LONGEST_GAP
            if piece.glue is not None and is_soon and not turn.route and not turn.attachments:
                return earlier
    return None


def joined(earlier: Turn, turn: Turn) -> dict[str, Any]:
    """The changes that add a piece to the earlier turn."""
    assert earlier.details.piece
    glue = earlier.details.piece.glue
    kept = replace(earlier.details, piece=None)
    added = replace(turn.details, messages=kept.messages + turn.details.messages)
    return {
        "text": ("\n" if glue is None else glue).join(filter(None, (earlier.text, turn.text))),
        "quoted": "\n".join(dict.fromkeys(filter(None, (earlier.quoted, turn.quoted)))),
        "attachments": (*earlier.attachments, *turn.attachments),
        "route": earlier.route or turn.route,
        "aside": earlier.aside or turn.aside,
        "details": TurnDetails.from_stored(kept.stored() | added.stored()),
        "wake_at": turn.wake_at,
    }

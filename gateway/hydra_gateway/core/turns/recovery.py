"""Taking up the turns that the last process left unfinished."""

from collections.abc import Collection

from hydra_gateway.base.identity import TERMINAL, channel_of
from hydra_gateway.core.turns.endings import TurnEnding
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn
from hydra_gateway.core.turns.runner import Interrupted

MOST_RESTARTS = 5
_RESTARTED = "Hydra restarted in the middle of this task. The edits so far are intact."


def recover(ledger: Ledger, turns: Turns, channels: Collection[str]) -> None:
    """The daemon leaves the terminal's turns to the terminal, and the other way round."""
    unfinished = [
        turn
        for turn in ledger.records.all_open()
        if (channel_of(turn.address) == TERMINAL) == (TERMINAL in channels)
    ]
    with ledger.database.transaction():
        for turn in unfinished:
            if turn.state is State.RUNNING:
                _recover(ledger, turn)
        for conversation in dict.fromkeys(turn.conversation for turn in unfinished):
            turns.advance(conversation)


def _recover(ledger: Ledger, turn: Turn) -> None:
    ending = TurnEnding(ledger, turn)
    if any(decision.open for decision in ledger.decisions.of_turn(turn.id)):
        ending.parked()
    elif turn.begun:
        ending.interrupted(Interrupted(_RESTARTED))
    elif turn.restarts >= MOST_RESTARTS:  # The message itself may be what brings Hydra down.
        ending.failed("Hydra kept restarting while it answered that. Please send it again.")
    else:
        ledger.records.change(
            turn, state=State.QUEUED, rank=turn.rank - 1, restarts=turn.restarts + 1
        )

"""Taking up the turns that the last process left unfinished."""

from collections.abc import Collection

from hydra_gateway.identity import channel_of
from hydra_gateway.turns.endings import Ending
from hydra_gateway.turns.progress import Ledger
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import State, Turn

MOST_RESTARTS = 5


def recover(ledger: Ledger, turns: Turns, channels: Collection[str]) -> None:
    """Turns on a channel that is off are left for a start that has it on."""
    unfinished = [t for t in ledger.records.all_open() if channel_of(t.conversation) in channels]
    with ledger.database.transaction():
        for turn in unfinished:
            if turn.state is State.RUNNING:
                _recover(ledger, turn)
        for conversation in dict.fromkeys(turn.conversation for turn in unfinished):
            turns.advance(conversation)


def _recover(ledger: Ledger, turn: Turn) -> None:
    ending = Ending(ledger, turn)
    if any(decision.open for decision in ledger.decisions.of_turn(turn.id)):
        ending.parked()
    elif turn.begun:
        ending.interrupted(
            "Hydra restarted in the middle of this task. The edits so far are intact."
        )
    elif turn.restarts >= MOST_RESTARTS:  # The message itself may be what brings Hydra down.
        ending.failed("Hydra kept restarting while it answered that. Please send it again.")
    else:
        ledger.records.change(
            turn, state=State.QUEUED, rank=turn.rank - 1, restarts=turn.restarts + 1
        )

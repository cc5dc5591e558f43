"""Taking up the turns that the last process left unfinished."""

from collections.abc import Collection
from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import TERMINAL, channel_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.runner import Interrupted

MOST_RESTARTS = 5
_RESTARTED = "Hydra restarted in the middle of this task. The edits so far are intact."
_KEPT_RESTARTING = "Hydra kept restarting while it answered that. Please send it again."


@frozen
class TurnRecovery:
    database: Database
    records: TurnRecords
    decisions: Decisions
    endings: TurnEndings
    turns: Turns
    conversations: Conversations

    def recover(self, channels: Collection[str]) -> None:
        """Recover the terminal's turns if it is among `channels`, and otherwise all the others."""
        unfinished = [
            turn
            for turn in self.records.all_open()
            if (channel_of(turn.address) == TERMINAL) == (TERMINAL in channels)
        ]
        with self.database.transaction():
            for turn in unfinished:
                if turn.state is State.RUNNING:
                    self._recover(turn)
                if not (turn.details.target or turn.aside or turn.session_id):
                    self._bind(turn)
            for conversation in dict.fromkeys(turn.conversation for turn in unfinished):
                self.turns.advance(conversation)

    def _bind(self, turn: Turn) -> None:
        """One stored by 0.2 has no target: it was for its conversation's only session."""
        if session_id := self.conversations.get(turn.conversation).session_id:
            self.records.change(turn, details=replace(turn.details, target=Target(session_id)))

    def _recover(self, turn: Turn) -> None:
        if any(decision.open for decision in self.decisions.of_turn(turn.id)):
            self.endings.parked(turn, None)
        elif turn.begun:
            self.endings.interrupted(turn, None, Interrupted(_RESTARTED))
        elif turn.restarts >= MOST_RESTARTS:  # The message itself may be what brings Hydra down.
            self.endings.failed(turn, None, _KEPT_RESTARTING)
        else:
            self.records.change(
                turn, state=State.QUEUED, rank=turn.rank - 1, restarts=turn.restarts + 1
            )

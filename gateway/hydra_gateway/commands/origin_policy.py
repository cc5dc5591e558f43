"""What a message may not do because of where it came from: the control socket, or the clock.

Any program of this user can reach the socket, and one that hides its origin passes for a person.
So the socket lets nobody in, lifts no limit, and settles nothing that was asked elsewhere.
"""

import re

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import TERMINAL, channel_of
from hydra_gateway.commands.declaration import Command, Request
from hydra_gateway.core.decisions import Decision, Decisions, Option
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.workflows.records import RUN, RunRecord, RunRecords

_WHY = "While the daemon runs, any program of yours could be typing here."


@frozen
class OriginPolicy:
    terminal_is_socket: bool
    """False where the terminal runs a Hydra of its own, and only its user can type."""
    decisions: Decisions
    records: TurnRecords
    runs: RunRecords
    outbox: Outbox

    def check_command(self, request: Request, command: Command) -> None:
        if self._is_from_socket(request):
            words = re.findall(r"\w+", request.text.lower())  # Commands forgive quotes round words.
            if command.widens_access(words):
                raise TurnError(f"Send that from your chat app. {_WHY}")

    def check_run_change(self, request: Request, run: RunRecord) -> None:
        """Raise if this origin may not resume a run, which skips its gate, or change its terms."""
        if self._is_from_socket(request) and not self._began_in_terminal(run):
            raise TurnError(f"Send that from your chat app, where {run.name} was started. {_WHY}")

    def answer(self, request: Request, decision: Decision, option: Option, note: str = "") -> None:
        """Answer a decision, if this origin may. Every command that answers one does so here."""
        if request.task_id:
            raise TurnError("A task cannot answer a question that waits for a person.")
        if self._is_from_socket(request) and not self._was_asked_in_terminal(decision):
            raise TurnError(f"Answer that in your chat app, where it was asked. {_WHY}")
        self.decisions.answer(decision, option, request.sender, note)

    def _is_from_socket(self, request: Request) -> bool:
        return self.terminal_is_socket and channel_of(request.sender) == TERMINAL

    def _was_asked_in_terminal(self, decision: Decision) -> bool:
        if turn := self.records.get(decision.turn_id or 0):
            return channel_of(turn.sender) == TERMINAL
        if run := self.runs.get(decision.details.get(RUN, 0)):
            return self._began_in_terminal(run)
        # The cards of the asking notify. Those that /inbox repeats do not.
        cards = (card for card in self.outbox.cards_of(decision.id) if card["notify"])
        return {channel_of(card["conversation"]) for card in cards} == {TERMINAL}

    def _began_in_terminal(self, run: RunRecord) -> bool:
        """Whether a run's first turn came from the terminal. Later ones may be someone else's."""
        first = self.records.get(run.first_turn or 0)
        return bool(first and channel_of(first.sender) == TERMINAL)

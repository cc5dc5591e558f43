"""What the terminal may not do through the socket.

Any program of this user can reach the socket, and one that hides its origin passes for a person.
So the socket lets nobody in, lifts no limit, and settles nothing that was asked elsewhere.
"""

import re

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import TERMINAL, channel_of
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.parser import Invocation, parse
from hydra_gateway.core.decisions import Decision
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.workflows.lifecycle import RUN
from hydra_gateway.workflows.records import RunRecord, RunRecords

_WHY = "While the daemon runs, any program of yours could be typing here."


def refusal_of(line: str) -> str | None:
    if not isinstance(invoked := parse(line, COMMANDS), Invocation):
        return None
    words = re.findall(r"\w+", invoked.arguments.lower())  # Commands forgive quotes round a word.
    match COMMANDS[invoked.name].name:
        case "approve" | "link":
            refused = True
        case "budget":
            refused = bool(words)
        case "project":
            refused = words[:1] == ["share"]
        case "task":
            refused = "grant" in words
        case _:
            refused = False
    return f"Send that from your chat app. {_WHY}" if refused else None


def forbid_foreign_steering(ledger: Ledger, run: RunRecord, sender: str) -> None:
    """Resuming counts, since it takes a run away from the gate that it waits at."""
    if channel_of(sender) == TERMINAL and not _began_here(ledger, run):
        raise TurnError(f"Send that from your chat app, where {run.name} was started. {_WHY}")


def forbid_foreign_answers(ledger: Ledger, runs: RunRecords, decision: Decision) -> None:
    """Hears every answer, by whatever command, and takes its transaction back."""
    if channel_of(decision.answered_by or "") != TERMINAL:
        return
    if turn := ledger.records.get(decision.turn_id or 0):
        is_its_own = channel_of(turn.sender) == TERMINAL
    elif run := runs.get(decision.details.get(RUN, 0)):
        is_its_own = _began_here(ledger, run)
    else:  # The cards of the asking notify. Those that /inbox repeats do not.
        cards = (card for card in ledger.outbox.cards_of(decision.id) if card["notify"])
        is_its_own = {channel_of(card["conversation"]) for card in cards} == {TERMINAL}
    if not is_its_own:
        raise TurnError(f"Answer that in your chat app, where it was asked. {_WHY}")


def _began_here(ledger: Ledger, run: RunRecord) -> bool:
    """By its first turn, since a run can change hands."""
    first = ledger.records.get(run.first_turn or 0)
    return bool(first and channel_of(first.sender) == TERMINAL)

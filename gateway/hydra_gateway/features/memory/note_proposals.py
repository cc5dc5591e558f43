"""Notes that a model wants kept."""

from hydra_channels.escapes import escape
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.memory.notes import LONGEST_NOTE, Notes

NOTE = "note"
_OPTIONS = (Option("yes", "Remember it"), Option(NO, "No"))


class NoteProposals:
    def __init__(
        self, notes: Notes, decisions: Decisions, access: Access, outbox: Outbox, timing: Timing
    ) -> None:
        self._notes, self._decisions, self._access = notes, decisions, access
        self._outbox, self._timing = outbox, timing
        decisions.on_answer(NOTE, self._answered)

    def propose(self, turn: Turn, text: str) -> None:
        """Show the turn's sender a note for a tap. The turn does not wait. Raises TurnError."""
        _check(turn, text)
        who = [turn.conversation, turn.address, turn.sender, turn.role, turn.vouched]
        question = Question(
            NOTE,
            f"Remember this?\n{escape(text)}",
            _OPTIONS,
            text,
            {"who": who},
            Role.GUEST,
            turn.sender,
            expires_at=self._timing.now() + DAY,
        )
        # A turn that has begun work withdraws its questions when it ends.
        self._decisions.ask_unless_open(question, turn.address, None if turn.begun else turn.id)

    def keep(self, turn: Turn, text: str) -> None:
        """Store a note at once, and show it. Only for a model that saw nobody else's words."""
        _check(turn, text)
        number = self._notes.add(turn.conversation, turn.sender, turn.role, text)
        self._outbox.post(turn.address, noted(number, text))

    def _answered(self, decision: Decision) -> None:
        if decision.answer == NO:
            return
        conversation, address, sender, role, vouched = decision.details["who"]
        if (role := min(Role(role), self._access.role(sender, vouched=vouched))) < Role.GUEST:
            raise TurnError("The author of that note no longer has access.")
        number = self._notes.add(conversation, sender, role, decision.subject)
        self._outbox.post(address, noted(number, decision.subject))


def noted(number: int, text: str) -> Reply:
    return Reply(f"Noted: {escape(text)}", (Button("Drop it", f"/memory drop {number}"),))


def _check(turn: Turn, text: str) -> None:
    if turn.task_id:
        raise TurnError("A scheduled task cannot add notes.")
    if not 0 < len(text.strip()) <= LONGEST_NOTE:
        raise TurnError(f"A note must have 1 to {LONGEST_NOTE:,} characters.")

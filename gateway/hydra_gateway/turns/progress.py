"""A running turn's one way to speak: text, activity, a question, and its cost."""

import asyncio
import time
from dataclasses import dataclass

from hydra_channels.protocol import Button
from hydra_gateway.access.roles import Access
from hydra_gateway.decisions import Decision, Decisions, Question
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.delivery.post import Reply
from hydra_gateway.store.database import Database
from hydra_gateway.timing import Timing, wait_for_event
from hydra_gateway.turns.narration import LONGEST_ANSWER, Narration
from hydra_gateway.turns.records import Turn, TurnRecords
from hydra_gateway.turns.runner import Parked, TurnError


@dataclass(frozen=True)
class Ledger:
    """The stores that a turn's changes of state are written to, in one transaction."""

    database: Database
    records: TurnRecords
    outbox: Outbox
    decisions: Decisions
    access: Access
    timing: Timing


class Progress:
    def __init__(self, turn: Turn, ledger: Ledger) -> None:
        self.turn = turn
        self.narration = Narration()
        self.cost = turn.cost
        self.asked = False
        self.over = False
        """Set once the turn's end is stored. Its task may still be winding down."""
        self._ledger = ledger
        self._started = time.monotonic()
        self._answered = asyncio.Event()
        self._card_below = False
        self._mirror()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def say(self, text: str) -> None:
        if self.narration.size + len(text) > LONGEST_ANSWER:
            raise TurnError(f"The answer passed {LONGEST_ANSWER:,} characters and was cut off.")
        if self._card_below and text.strip() and not self.over:
            self._continue_below()
        self.narration.say(text)
        self._changed()

    def step(self, key: str, line: str) -> None:
        """Tool activity, as one line of Markdown. A later line with the same key replaces it."""
        self.narration.step(key, line)
        self._changed()

    def status(self, line: str) -> None:
        """Shown under the text until the turn ends."""
        if line != self.narration.status:
            self.narration.status = line
            self._changed()

    def tell(self, reply: Reply | str) -> None:
        """A silent message of its own, such as a notice or a file."""
        self._ledger.outbox.post(self.turn.conversation, reply, notify=False)

    def spend(self, dollars: float) -> None:
        self.cost = (self.cost or 0) + dollars

    def begin(self) -> None:
        """Call before the first side effect."""
        if not self.turn.begun:
            self.turn = self._ledger.records.change(self.turn, begun=True)

    def answers(self) -> list[Decision]:
        return [each for each in self._ledger.decisions.of_turn(self.turn.id) if each.answer]

    async def ask(self, question: Question, *, hold: bool = False) -> Decision:
        """Return the answer, or raise Parked: at once, or with `hold` after waiting a while.

        A parked turn is run again, and the same question then finds its answer here, once.
        """
        if answered := self._use_answer(question):
            return answered
        ledger, turn = self._ledger, self.turn
        where = [turn.conversation]
        if turn.role < question.role:
            if not (where := ledger.access.owner_conversations()):
                raise TurnError("This needs an owner's answer, and no owner can be reached.")
            self.tell("This needs an owner's answer. I have asked.")
        ledger.decisions.ask(question, where, turn.id)
        self.asked = self._card_below = True
        deadline = time.monotonic() + (ledger.timing.decision_hold if hold else 0)
        while (left := deadline - time.monotonic()) > 0:
            await wait_for_event(self._answered, left)
            self._answered.clear()
            if answered := self._use_answer(question):
                return answered
        raise Parked

    def hear_answer(self) -> None:
        self._answered.set()

    def _use_answer(self, question: Question) -> Decision | None:
        for each in self.answers():
            if not each.used and (each.kind, each.subject) == (question.kind, question.subject):
                self._ledger.decisions.use(each)
                self.asked = True
                return each
        return None

    def _mirror(self) -> None:
        assert self.turn.post_id
        stop = Button("Stop", f"/stop {self.turn.id}")
        self._changed = self._ledger.outbox.stream(
            self.turn.conversation, self.turn.post_id, lambda: self.narration.growing(stop)
        )

    def _continue_below(self) -> None:
        """After a decision card, text goes on in a new message, where the reader is looking."""
        ledger, turn = self._ledger, self.turn
        assert turn.post_id
        with ledger.database.transaction():
            ledger.outbox.rewrite(turn.conversation, turn.post_id, self.narration.turn_page())
            post_id = ledger.outbox.reserve(turn.conversation, notify=False)
            self.turn = ledger.records.change(turn, post_id=post_id)
        self._card_below = False
        self._mirror()

"""A running turn's one way to speak: text, activity, a question, and its cost."""

import asyncio
import time
from dataclasses import dataclass, replace

from hydra_channels.escapes import code
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import money
from hydra_gateway.base.timing import wait_for_event
from hydra_gateway.core.decisions import NO, Decision, Question
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.progress_text import LONGEST_ANSWER, ProgressText
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Parked


@dataclass
class Usage:
    cost: float | None
    """In dollars; None while it is unknown."""
    tokens_in: int
    tokens_out: int


class Progress:
    def __init__(self, turn: Turn, ledger: Ledger) -> None:
        self.turn = turn
        self.shown_text = ProgressText()
        self.usage = Usage(turn.cost, turn.tokens_in, turn.tokens_out)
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

    @property
    def price(self) -> str:
        """Empty where the cost is unknown."""
        return money(self.usage.cost) if self.usage.cost else ""

    def say(self, text: str) -> None:
        if self.shown_text.size + len(text) > LONGEST_ANSWER:
            raise TurnError(f"The answer passed {LONGEST_ANSWER:,} characters and was cut off.")
        if self._card_below and text.strip() and not self.over:
            self._continue_below()
        self.shown_text.say(text)
        self._changed()

    def step(self, key: str, line: str) -> None:
        """Tool activity, as one line of Markdown. A later line with the same key replaces it."""
        self.shown_text.step(key, line)
        self._changed()

    def status(self, line: str) -> None:
        """Shown under the text until the turn ends."""
        if line != self.shown_text.status:
            self.shown_text.status = line
            self._changed()

    def finish_text(self) -> None:
        """Nothing more will be shown, so the reader need not wait for the turn's end."""
        if (post_id := self.turn.post_id) and not self.over:
            with self._ledger.database.transaction():
                self._finish_page(post_id)
                self.note(post_id=None)

    def tell(self, reply: Reply | str) -> None:
        """A silent message of its own, such as a notice or a file."""
        self._ledger.outbox.post(self.turn.address, reply, notify=False)

    def spend(self, dollars: float | None = None, tokens_in: int = 0, tokens_out: int = 0) -> None:
        if dollars is not None:
            self.usage.cost = (self.usage.cost or 0) + dollars
        self.usage.tokens_in += tokens_in
        self.usage.tokens_out += tokens_out

    def note(self, **changes: object) -> None:
        """Store something about the turn that its next run would need."""
        before, self.turn = self.turn, self._ledger.records.change(self.turn, **changes)
        self._ledger.database.on_rollback(lambda: setattr(self, "turn", before))

    def begin(self) -> None:
        """Call before the first side effect."""
        if not self.turn.begun:
            self.note(begun=True)

    def answers(self) -> list[Decision]:
        return [each for each in self._ledger.decisions.of_turn(self.turn.id) if each.answer]

    async def confirm(self, question: Question, refusal: str) -> Decision:
        """Like `ask`, but a no ends the turn with these words."""
        if (decision := await self.ask(question)).answer == NO:
            raise TurnError(refusal)
        return decision

    async def ask(self, question: Question, *, hold: bool = False) -> Decision:
        """Return the answer, or raise Parked: at once, or with `hold` after waiting a while.

        A parked turn is run again, and the same question then finds its answer here. An answer
        that was held for is a grant, and is found only once.
        """
        if answered := self._find_answer(question, use=hold):
            return answered
        self._put_once(question)
        self.asked = self._card_below = True
        deadline = time.monotonic() + (self._ledger.timing.decision_hold if hold else 0)
        while (left := deadline - time.monotonic()) > 0:
            await wait_for_event(self._answered, left)
            self._answered.clear()
            if answered := self._find_answer(question, use=hold):
                return answered
            self._put_once(question)  # A twin may have used the answer up.
        raise Parked

    def hear_answer(self) -> None:
        self._answered.set()

    def _put_once(self, question: Question) -> None:
        """Parallel steps of one turn may want to ask the same thing."""
        ledger, turn = self._ledger, self.turn
        if any(each.open and each.is_about(question) for each in ledger.decisions.of_turn(turn.id)):
            return
        where = ledger.audience(turn, question)
        if turn.role < question.role:
            if not where:
                raise TurnError("This needs an owner's answer, and no owner can be reached.")
            if turn.address not in where:
                self.tell("This needs an owner's answer. I have asked.")
            who = code(ledger.access.name(turn.sender) or turn.sender)
            question = replace(question, text=f"For {who}, a {turn.role.word}:\n{question.text}")
        ledger.decisions.ask(question, where, turn.id)

    def _find_answer(self, question: Question, *, use: bool) -> Decision | None:
        for each in self.answers():
            if not each.used and each.is_about(question):
                if use:
                    self._ledger.decisions.use(each)
                self.asked = True
                return each
        return None

    def _mirror(self) -> None:
        assert self.turn.post_id
        stop = Button("Stop", f"/stop {self.turn.id}")
        self._changed = self._ledger.outbox.stream(
            self.turn.address, self.turn.post_id, lambda: self.shown_text.growing(stop)
        )

    def _finish_page(self, post_id: int) -> None:
        self._ledger.outbox.rewrite(self.turn.address, post_id, self.shown_text.finished())
        self._ledger.database.after_commit(self.shown_text.turn_page)

    def _continue_below(self) -> None:
        """After a decision card, text goes on in a new message, where the reader is looking."""
        ledger, turn = self._ledger, self.turn
        assert turn.post_id
        with ledger.database.transaction():
            self._finish_page(turn.post_id)
            post_id = ledger.outbox.reserve(turn.address, notify=False)
            self.note(post_id=post_id)
        self._card_below = False
        self._mirror()

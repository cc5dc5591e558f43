"""What a running turn reports through: its text, activity, questions and cost."""

import asyncio
import time
from dataclasses import dataclass, replace

from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.text import money
from hydra_gateway.base.timing import Timing, wait_for_event
from hydra_gateway.core.decisions import NO, Decision, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress_text import LONGEST_ANSWER, ProgressText
from hydra_gateway.core.turns.questions import TurnQuestions
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.runner import Parked


@dataclass
class Usage:
    cost: float | None
    """In dollars; None while it is unknown."""
    tokens_in: int
    tokens_out: int


class Progress:
    def __init__(
        self,
        turn: Turn,
        database: Database,
        records: TurnRecords,
        outbox: Outbox,
        questions: TurnQuestions,
        timing: Timing,
    ) -> None:
        self.turn = turn
        self.shown_text = ProgressText()
        self.shown_text.label = turn.details.label
        self.usage = Usage(turn.cost, turn.tokens_in, turn.tokens_out)
        self.asked = self.ends_with_a_question = False
        self.answers_used: set[int] = set()
        """The decisions whose answers this run of the turn has acted on."""
        self.over = False
        """Set once the turn's end is stored. Its task may still be winding down."""
        self._database, self._records, self._outbox = database, records, outbox
        self._questions, self._timing = questions, timing
        self._started = time.monotonic()
        self._answered = asyncio.Event()
        self._card_below = False
        self._stream_to_post()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def price(self) -> str:
        """The cost so far as text, or empty if it is unknown."""
        return money(self.usage.cost) if self.usage.cost else ""

    def say(self, text: str) -> None:
        if self.shown_text.size + len(text) > LONGEST_ANSWER:
            raise TurnError(f"The answer passed {LONGEST_ANSWER:,} characters and was cut off.")
        if self._card_below and text.strip() and not self.over:
            self._continue_below()
        self.shown_text.say(text)
        self._changed()

    def step(self, key: str, line: str) -> None:
        """Show tool activity as a line of Markdown. A later line with the same key replaces it."""
        self.shown_text.step(key, line)
        self._changed()

    def status(self, line: str) -> None:
        """Set the line that is shown under the text until the turn ends."""
        if line != self.shown_text.status:
            self.shown_text.status = line
            self._changed()

    def label(self, words: str) -> None:
        """Name the project and session on all that this turn shows from now on."""
        if words != self.turn.details.label:
            self.note(details=replace(self.turn.details, label=words))
            self.shown_text.label = words
            self._changed()

    def finish_text(self) -> None:
        """Finalize the streamed message now, so the reader need not wait for the turn's end."""
        if (post_id := self.turn.post_id) and not self.over:
            with self._database.transaction(Sync.SOON):
                self._finish_message(post_id)
                self.note(post_id=None)

    def tell(self, reply: Reply | str) -> None:
        """Post a separate, silent message, such as a file. A bare notice names its session."""
        reply = self.turn.labelled(reply) if isinstance(reply, str) else reply
        self._outbox.post(self.turn.address, reply, notify=False, turn_id=self.turn.id)

    def spelled(self, text: str) -> str:
        """The text with its commands as they are sent here, for a model that may repeat them."""
        return self._outbox.spelled(self.turn.address, text)

    def spend(self, dollars: float | None = None, tokens_in: int = 0, tokens_out: int = 0) -> None:
        if dollars is not None:
            self.usage.cost = (self.usage.cost or 0) + dollars
        self.usage.tokens_in += tokens_in
        self.usage.tokens_out += tokens_out

    def note(self, **changes: object) -> None:
        """Store something about the turn that its next run would need."""
        # Until it has begun, a power cut only has the turn find these things out again.
        has_begun = self.turn.begun or "begun" in changes
        with self._database.transaction(Sync.NOW if has_begun else Sync.LATER):
            before, self.turn = self.turn, self._records.change(self.turn, **changes)
            self._database.on_rollback(lambda: setattr(self, "turn", before))

    def begin(self) -> None:
        """Mark the turn as unsafe to simply run again. Call before the first side effect."""
        if not self.turn.begun:
            self.note(begun=True)

    def answers(self) -> list[Decision]:
        return self._questions.answered(self.turn)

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
        deadline = time.monotonic() + (self._timing.decision_hold if hold else 0)
        while not (answered := self._questions.answer_to(self.turn, question, use=hold)):
            self._questions.ask_once(self.turn, question)  # Again if a twin used the answer up.
            self.asked = self._card_below = True
            if (left := deadline - time.monotonic()) <= 0:
                raise Parked
            await wait_for_event(self._answered, left)
            self._answered.clear()
        self.asked = True
        self.answers_used.add(answered.id)
        return answered

    def notify_answered(self) -> None:
        self._answered.set()

    def _stream_to_post(self) -> None:
        assert self.turn.post_id
        stop = Button("Stop", f"/stop {self.turn.id}")
        self._changed = self._outbox.stream(
            self.turn.address, self.turn.post_id, lambda: self.shown_text.growing(stop)
        )

    def _finish_message(self, post_id: int) -> None:
        self._outbox.rewrite(self.turn.address, post_id, self.shown_text.finished())
        self._database.after_commit(self.shown_text.start_new_message)

    def _continue_below(self) -> None:
        """After a decision card, text goes on in a new message, where the reader is looking."""
        turn = self.turn
        assert turn.post_id
        with self._database.transaction():
            self._finish_message(turn.post_id)
            post_id = self._outbox.reserve(turn.address, turn.id, notify=False)
            self.note(post_id=post_id)
        self._card_below = False
        self._stream_to_post()

"""A turn's questions: who is shown them, and putting each only once."""

from dataclasses import replace

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import channel_of, place_of
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decision, Decisions, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import Turn, TurnRecords


@frozen
class TurnQuestions:
    decisions: Decisions
    records: TurnRecords
    access: Access
    links: Links
    outbox: Outbox

    def audience(self, turn: Turn, question: Question) -> list[str]:
        """Where a turn's question shows: wherever someone who may answer it is looking."""
        stored = self.records.get(turn.id) or turn
        others = set() if place_of(turn.address) else self.links.accounts(turn.sender)
        others |= {stored.copy_to} if stored.copy_to else set()
        where = {each for each in others if self.access.role(each, vouched=True) >= question.role}
        if turn.role < question.role:
            where |= set(self.access.owner_conversations())
        if turn.role >= question.role or place_of(turn.address):
            where.add(turn.address)
        return sorted(each for each in where if channel_of(each) in self.access.channels)

    def ask_once(self, turn: Turn, question: Question) -> None:
        """Ask, unless the same is open already: parallel steps of a turn may want the same."""
        if any(each.open and each.is_about(question) for each in self.decisions.of_turn(turn.id)):
            return
        where = self.audience(turn, question)
        question = replace(question, text=turn.labelled(question.text))
        if turn.role < question.role:
            if not where:
                raise TurnError("This needs an owner's answer, and no owner can be reached.")
            if turn.address not in where:
                asked = "This needs an owner's answer. I have asked."
                self.outbox.post(turn.address, asked, notify=False)
            who = code(self.access.name(turn.sender) or turn.sender)
            question = replace(question, text=f"For {who}, a {turn.role.word}:\n{question.text}")
        self.decisions.ask(question, where, turn.id)

    def answered(self, turn: Turn) -> list[Decision]:
        return [each for each in self.decisions.of_turn(turn.id) if each.answer]

    def answer_to(self, turn: Turn, question: Question, *, use: bool) -> Decision | None:
        """The unused answer to a question, if any. With `use`, it is not found again."""
        for each in self.answered(turn):
            if not each.used and each.is_about(question):
                if use:
                    self.decisions.use(each)
                return each
        return None

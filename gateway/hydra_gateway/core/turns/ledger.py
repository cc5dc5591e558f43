"""The stores that a turn's changes of state are written to, in one transaction."""

from collections.abc import Callable
from dataclasses import dataclass

from hydra_gateway.base.identity import channel_of, place_of
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import Turn, TurnRecords


class Observers:
    """Told of a turn, before and after, whenever it stops running: in the same transaction."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Turn, Turn], None]] = []


@dataclass(frozen=True)
class Ledger:
    database: Database
    records: TurnRecords
    outbox: Outbox
    decisions: Decisions
    access: Access
    links: Links
    redactor: Redactor
    timing: Timing
    observers: Observers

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

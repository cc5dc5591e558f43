"""Decisions: stored questions with buttons, each of which acts once and outlives a restart."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button, File
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.core import decisions
from hydra_gateway.base.timing import YIELD_SECONDS, Timing
from hydra_gateway.core.delivery.outbox import Outbox, well_formed
from hydra_gateway.core.delivery.post import PostState, Reply

NO = "no"
"""The key of the option that `/no` picks. A bare `/ok` picks the first."""

REVISE = "revise"
"""The key of an option that needs words with it."""


def _where(*conditions: ColumnElement[bool]) -> Prepared:
    without_files = (each for each in decisions.c if each is not decisions.c.file_data)
    return Prepared(select(*without_files).where(*conditions).order_by(decisions.c.id))


_NUMBERED = _where(decisions.c.id == bindparam("number"))
_OPEN = _where(decisions.c.open)
_OPEN_OF_KIND = _where(decisions.c.open, decisions.c.kind == bindparam("kind"))
_ABOUT = _where(decisions.c.kind == bindparam("kind"), decisions.c.subject == bindparam("subject"))
_EXPIRED = _where(decisions.c.open, decisions.c.expires_at <= bindparam("now"))
_OF_TURN = _where(decisions.c.turn_id == bindparam("turn_id"))
_IS_LIVE = decisions.c.expires_at.is_(None) | (decisions.c.expires_at > bindparam("now"))
_COUNT_WAITING = Prepared(select(func.count()).where(decisions.c.open, _IS_LIVE))


class Option(NamedTuple):
    key: str
    label: str


@frozen
class Question:
    """What to ask. `Decisions.ask` stores it as a `Decision`."""

    kind: str
    text: str
    options: tuple[Option, ...]
    subject: str = ""
    """What exactly is asked for. An answer holds for this and nothing else."""
    details: Mapping[str, Any] = field(default_factory=dict)
    role: Role = Role.OWNER
    sender: str | None = None
    """If set, nobody else below owner may answer."""
    by_number_only: bool = False
    """Set for questions that arrive unasked, which a bare `/ok` must not answer."""
    expires_at: float | None = None
    file: File | None = None


@frozen
class Decision:
    """A stored question, with its answer once it has one."""

    id: int
    kind: str
    subject: str
    text: str
    options: tuple[Option, ...]
    details: Mapping[str, Any]
    role: Role
    sender: str | None
    turn_id: int | None
    by_number_only: bool
    file_name: str | None
    asked_at: float
    expires_at: float | None
    open: bool
    answer: str | None
    note: str
    answered_by: str | None
    used: bool

    @property
    def takes_note(self) -> bool:
        return any(option.key == REVISE for option in self.options)

    def is_about(self, question: Question) -> bool:
        return (self.kind, self.subject) == (question.kind, question.subject)

    def is_for(self, accounts: Collection[str], role: Role) -> bool:
        """Whether a person, who has these accounts and is using one with `role`, may answer."""
        return role is Role.OWNER or (role >= self.role and self.sender in (None, *accounts))


class Decisions:
    def __init__(self, database: Database, outbox: Outbox, timing: Timing) -> None:
        self._database, self._outbox, self._timing = database, outbox, timing
        self._listeners: dict[str | None, list[Callable[[Decision], None]]] = defaultdict(list)

    def on_answer(self, kind: str | None, listener: Callable[[Decision], None]) -> None:
        """Register a listener, which runs in the answer's transaction.

        With no kind it hears every answer, after the other listeners.
        """
        self._listeners[kind].append(listener)

    def ask(
        self,
        question: Question,
        where: Iterable[str],
        turn_id: int | None = None,
        *,
        shown_for: int | None = None,
    ) -> int:
        """The turn with `turn_id` waits for the answer. The one it is `shown_for` need not."""
        values = {name: value for name, value in vars(question).items() if name != "file"}
        values |= {"text": well_formed(question.text), "subject": well_formed(question.subject)}
        if question.file:
            values |= {"file_name": question.file.name, "file_data": question.file.data}
        with self._database.transaction():
            number = self._database.insert(
                decisions, values | {"turn_id": turn_id, "asked_at": self._timing.now()}
            )
            decision = self.get(number)
            assert decision
            for conversation in where:
                self.show(decision, conversation, notify=True, turn_id=shown_for)
        return number

    def ask_unless_open(self, question: Question, where: str, turn_id: int | None) -> None:
        """Ask a question that nothing waits for, unless the same person has it open there."""
        if not any(
            each.is_about(question) and each.details == question.details
            for each in self.waiting(question.kind)
        ):
            self.ask(question, [where], turn_id)

    def show(
        self,
        decision: Decision,
        conversation: str,
        *,
        notify: bool = False,
        turn_id: int | None = None,
    ) -> None:
        turn_id = turn_id or decision.turn_id
        attached = select(decisions.c.file_data).where(decisions.c.id == decision.id)
        if decision.file_name and (data := self._database.value(attached)):
            file = File(decision.file_name, data)
            self._outbox.post(conversation, Reply(file=file), notify=False, turn_id=turn_id)
        card = Reply(decision.text, _buttons(decision.id, decision.options))
        self._outbox.post(
            conversation, card, notify=notify, decision_id=decision.id, turn_id=turn_id
        )

    def document(self, decision: Decision) -> str:
        """The file that goes with an open question, as text."""
        data = self._database.value(select(decisions.c.file_data).filter_by(id=decision.id))
        return bytes(data or b"").decode(errors="replace")

    def get(self, number: int) -> Decision | None:
        return next(iter(self._found(_NUMBERED, number=number)), None)

    def waiting(self, kind: str | None = None) -> list[Decision]:
        found = self._found(_OPEN_OF_KIND, kind=kind) if kind else self._found(_OPEN)
        return [each for each in found if not self.has_expired(each)]

    def count_waiting(self) -> int:
        return int(self._database.value(_COUNT_WAITING, now=self._timing.now()))

    def of_turn(self, turn_id: int) -> list[Decision]:
        return self._found(_OF_TURN, turn_id=turn_id)

    def latest(self, kind: str, subject: str) -> Decision | None:
        found = self._found(_ABOUT, kind=kind, subject=subject)
        return found[-1] if found else None

    def has_expired(self, decision: Decision) -> bool:
        return decision.expires_at is not None and decision.expires_at <= self._timing.now()

    def was_shown(self, decision: Decision, conversation: str) -> bool:
        return any(
            card["conversation"] == conversation and card["state"] == PostState.DELIVERED
            for card in self._outbox.cards_of(decision.id)
        )

    def answer(self, decision: Decision, option: Option, sender: str, note: str = "") -> None:
        """Record an answer. The caller has checked that the decision is open and `is_for` them."""
        with self._database.transaction():
            outcome = f"→ {escape(option.label)}" + (f": {escape(note)}" if note else "")
            self._settle(decision, outcome, answer=option.key, answered_by=sender, note=note)
            answered = self.get(decision.id)
            assert answered
            for listener in (*self._listeners[decision.kind], *self._listeners[None]):
                listener(answered)

    def withdraw(self, number: int, reason: str) -> None:
        if (decision := self.get(number)) and decision.open:
            self._settle(decision, reason)

    async def withdraw_expired(self) -> None:
        """For ever, take the buttons off the cards that can no longer be answered."""
        while True:
            await asyncio.sleep(self._timing.expiry_check)
            for decision in self._found(_EXPIRED, now=self._timing.now()):
                self.withdraw(decision.id, "Expired.")
                await asyncio.sleep(YIELD_SECONDS)

    def use(self, decision: Decision) -> None:
        self._database.update(decisions, decision.id, used=True)

    def _settle(self, decision: Decision, outcome: str, **values: object) -> None:
        with self._database.transaction():
            self._database.update(decisions, decision.id, open=False, file_data=None, **values)
            for card in self._outbox.cards_of(decision.id):
                settled = Reply(decision.text, footer=outcome)
                # Buttons that stay invite more taps, whose answers would hold the edit up in turn.
                is_shown = bool(card["parts"])
                self._outbox.rewrite(card["conversation"], card["id"], settled, is_urgent=is_shown)

    def _found(self, query: Prepared, **values: object) -> list[Decision]:
        return [_decision(row) for row in self._database.all(query, **values)]


def _buttons(number: int, options: Iterable[Option]) -> tuple[Button, ...]:
    return tuple(
        Button(label, f"/no {number}" if key == NO else f"/ok {number} {key}")
        for key, label in options
    )


def _decision(row: Row) -> Decision:
    options = tuple(Option(*option) for option in row["options"])
    return Decision(**{**row, "options": options, "role": Role(row["role"])})

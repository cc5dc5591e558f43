"""Pairing: a stranger gets one code, and an owner turns it into a role."""

import secrets

from sqlalchemy import ColumnElement, func, select

from hydra_channels.escapes import code, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role, channel_of, local_id
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.tables.core import pairings
from hydra_gateway.base.timing import HOUR, Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Priority, Reply

_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # No 0, O, 1, I or L.
MOST_PENDING = 1000
CARDS_PER_HOUR = 5
_OPTIONS = (Option("guest", "Guest"), Option("member", "Member"), Option(NO, "Deny"))


def new_code() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(8))


@frozen
class Applicant:
    sender: str
    name: str
    code: str
    expires_at: float
    denied: bool
    post_id: int
    decision_id: int | None


class Pairing:
    def __init__(
        self,
        database: Database,
        access: Access,
        decisions: Decisions,
        outbox: Outbox,
        facts: Facts,
        timing: Timing,
    ) -> None:
        self._database, self._access, self._decisions = database, access, decisions
        self._outbox, self._facts, self._timing = outbox, facts, timing
        decisions.on_answer("pairing", self._answered)

    def greet(self, sender: str, name: str) -> None:
        """Answer a stranger with a pairing code.

        Whatever they write, they get one an hour and nothing else.
        """
        now = self._timing.now()
        if self._where(pairings.c.sender == sender, pairings.c.expires_at > now):
            return
        self._make_room(now)
        name, secret = shorten(name, 60), new_code()
        greeting = self._greeting(sender, secret)
        post_id = self._outbox.post(sender, greeting, priority=Priority.STRANGER)
        row = {"sender": sender, "name": name, "code": secret, "expires_at": now + HOUR}
        decision_id = self._tell_owners(sender, name, secret, now)
        self._database.insert(pairings, row | {"post_id": post_id, "decision_id": decision_id})

    def pending(self) -> list[Applicant]:
        """The applicants who are waiting for an owner, newest first."""
        return self._where(pairings.c.expires_at > self._timing.now(), ~pairings.c.denied)

    def approve(self, sender: str, role: Role, owner: str) -> None:
        name = self._access.name(sender)
        for applicant in self._where(pairings.c.sender == sender):
            name = applicant.name
            self._drop(applicant, f"→ {role.word.capitalize()}")
        self._access.grant(sender, name, role, owner)
        self._outbox.post(
            sender, f"You are in, as a {role.word}. Write what you need, or see /help."
        )

    def _answered(self, decision: Decision) -> None:
        assert decision.answer and decision.answered_by
        if decision.answer == NO:
            self._database.update(pairings, decision.subject, denied=True)
        else:
            self.approve(decision.subject, Role[decision.answer.upper()], decision.answered_by)

    def _greeting(self, sender: str, secret: str) -> str:
        if not self._access.owner_conversations():
            return (
                f"This bot has no owner yet. If it is yours, set `HYDRA_OWNER_IDS={sender}` "
                f"and start it again. Your pairing code is `{secret}`."
            )
        channels = set(map(channel_of, self._access.owner_conversations()))
        line = self._outbox.command_for(channels, f"/approve {channel_of(sender)} {secret}")
        return (
            f"This bot is private. Your pairing code is `{secret}`, good for one hour. "
            f"To let you in, its owner sends:\n\n{line}\n\n"
            f"Your id is `{local_id(sender)}`."
        )

    def _tell_owners(self, sender: str, name: str, secret: str, now: float) -> int | None:
        owners = self._access.owner_conversations()
        since, count = self._facts.get("pairing cards") or (now, 0)
        if not 0 <= now - since < HOUR:
            since, count = now, 0
        if count > CARDS_PER_HOUR:
            return None
        self._facts.set("pairing cards", (since, count + 1))
        if count == CARDS_PER_HOUR:
            for owner in owners:
                self._outbox.post(owner, "More people are asking for access. /pending lists them.")
            return None
        text = (
            f"{code(name)} (id {local_id(sender)}) on {channel_of(sender).capitalize()} asks for "
            f"access, with code `{secret}`. A guest may chat; a member may also work on "
            "projects that you share."
        )
        question = Question(
            "pairing", text, _OPTIONS, sender, by_number_only=True, expires_at=now + HOUR
        )
        return self._decisions.ask(question, owners)

    def _make_room(self, now: float) -> None:
        """Drop expired requests, and the oldest if the list is full, so a flood blocks nobody."""
        for applicant in self._where(pairings.c.expires_at <= now):
            self._drop(applicant, "Expired.")
        if self._database.value(select(func.count()).select_from(pairings)) >= MOST_PENDING:
            # Those whose card an owner may be looking at go last.
            order = (pairings.c.decision_id.is_not(None), pairings.c.expires_at)
            row = self._database.first(pairings.select().order_by(*order).limit(1))
            assert row
            self._drop(oldest := Applicant(**row), "Expired.")
            if self._outbox.has_unsent(oldest.sender):
                self._outbox.rewrite(oldest.sender, oldest.post_id, Reply())

    def _drop(self, applicant: Applicant, outcome: str) -> None:
        self._database.run(pairings.delete().where(pairings.c.sender == applicant.sender))
        if applicant.decision_id:
            self._decisions.withdraw(applicant.decision_id, outcome)

    def _where(self, *conditions: ColumnElement[bool]) -> list[Applicant]:
        query = pairings.select().where(*conditions).order_by(pairings.c.expires_at.desc())
        return [Applicant(**row) for row in self._database.all(query)]

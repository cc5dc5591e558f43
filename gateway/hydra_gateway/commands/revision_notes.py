"""The note that goes with [Revise]: the sender's next message, or their reply to the card."""

import re

from hydra_channels.markdown import render
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import HOUR, Timing
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.core.decisions import REVISE, Decision, Decisions
from hydra_gateway.features.coding.stored_names import AGENT_QUESTION

_FACT = "awaited notes"
_NOTE_WAIT = HOUR
_ASSENT = re.compile(
    r"\W*+(ok(ay)?|yes|yep|sure|approved?|lgtm|(looks|sounds) good|go( ahead| on)?|no|cancel)?\W*",
    re.IGNORECASE,
)


class RevisionNotes:
    def __init__(
        self,
        decisions: Decisions,
        policy: OriginPolicy,
        database: Database,
        facts: Facts,
        timing: Timing,
    ) -> None:
        self._decisions, self._policy, self._database = decisions, policy, database
        self._facts, self._timing = facts, timing
        # In memory too, because every message passes here.
        self._awaited: dict[str, tuple[int, float]] = facts.get(_FACT) or {}

    def await_note(self, request: Request, decision: Decision) -> str:
        now = self._timing.now()
        fresh = {who: each for who, each in self._awaited.items() if each[1] > now}
        self._store(fresh | {_who(request): (decision.id, now + _NOTE_WAIT)})
        how = "Send it as your next message" if request.is_direct else "Reply to this message"
        label = next(each.label for each in decision.options if each.key == REVISE)
        asked = "What should change?" if label == "Revise" else f"{label}."
        return f"{asked} {how}."

    def takes(self, request: Request) -> bool:
        """Whether this message was such a note, and has been used as one."""
        if request.task_id:  # It only looks like its author's next message.
            return False
        if not (decision := self._replied_to(request) or self.awaited_from(request)):
            return False
        is_assent = _ASSENT.fullmatch(request.text) and decision.kind != AGENT_QUESTION
        if is_assent and not request.attachments:
            raise TurnError(
                f"To agree, tap the button or send `/ok {decision.id}`; to cancel, "
                f"`/no {decision.id}`. Otherwise say what should change."
            )
        self.answer(request, decision)
        return True

    def answer(self, request: Request, decision: Decision) -> None:
        if request.attachments or not request.text.strip():
            raise TurnError("Send that note as text. The question is still open.")
        option = next(each for each in decision.options if each.key == REVISE)
        self._policy.answer(request, decision, option, request.text.strip())
        if _who(request) in self._awaited:
            self._store({who: each for who, each in self._awaited.items() if who != _who(request)})

    def awaited_from(self, request: Request) -> Decision | None:
        number, until = self._awaited.get(_who(request), (0, 0))
        decision = self._decisions.get(number) if until > request.sent_at else None
        return decision if decision and _may_revise(request, decision) else None

    def _replied_to(self, request: Request) -> Decision | None:
        if not (quoted := _letters(request.quoted)):
            return None
        for decision in self._decisions.waiting():
            is_near = _letters(decision.text[:30]) in quoted[:30]
            if is_near and _may_revise(request, decision):
                shown = (_letters(decision.text), _letters(render(decision.text).text))
                if quoted.startswith(shown):  # Apps give it back with or without its markup.
                    return decision
        return None

    def _store(self, awaited: dict[str, tuple[int, float]]) -> None:
        self._facts.set(_FACT, awaited)
        self._database.after_commit(lambda: setattr(self, "_awaited", awaited))


def _may_revise(request: Request, decision: Decision) -> bool:
    return decision.open and decision.takes_note and decision.is_for(request.accounts, request.role)


def _who(request: Request) -> str:
    return f"{request.sender} in {request.address}"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text[:5000])

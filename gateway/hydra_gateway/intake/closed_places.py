"""A group that no owner has enabled: silent to others, and offering an owner one tap."""

from dataclasses import asdict, replace
from typing import Any

from hydra_channels.protocol import Attachment
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Answer, Request
from hydra_gateway.commands.parser import Invocation, parse
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.intake.dispatch import Dispatch

_KIND = "enable"
_MOST_KEPT = 20
_QUESTION = (
    "I am not enabled in this group. Once I am, I answer the people you have let in, "
    "where everyone here can read it."
)


class ClosedPlaces:
    def __init__(
        self,
        access: Access,
        decisions: Decisions,
        dispatch: Dispatch,
        outbox: Outbox,
        timing: Timing,
    ) -> None:
        self._access, self._decisions, self._dispatch = access, decisions, dispatch
        self._outbox, self._timing = outbox, timing
        decisions.on_answer(_KIND, self._answered)

    def handle(self, request: Request) -> Answer:
        if request.role < Role.OWNER:
            return None
        parsed = parse(request.text, COMMANDS)
        if isinstance(parsed, Invocation) and parsed.name in ("enable", "disable", "ok", "no"):
            return self._dispatch.handle(request)
        kept = []
        for earlier in self._decisions.waiting():
            if (earlier.kind, earlier.subject) == (_KIND, request.address):
                kept = earlier.details["requests"]
                self._decisions.withdraw(earlier.id, "Asked again below.")
        question = Question(
            _KIND,
            _QUESTION,
            (Option("yes", "Enable here"), Option(NO, "Not here")),
            request.address,
            {"requests": [*kept, _stored(request)][-_MOST_KEPT:]},
            expires_at=self._timing.now() + DAY,
        )
        self._decisions.ask(question, [request.address])
        return None

    def _answered(self, decision: Decision) -> None:
        place = place_of(decision.subject)
        if decision.answer == NO or not place or not decision.answered_by:
            return
        self._access.set_enabled(place, decision.answered_by, enabled=True)
        for stored in decision.details["requests"]:
            request = replace(_restored(stored), role=self._access.role(stored["sender"]))
            if request.details.piece:  # Its pieces are all here, and must not start one by one.
                request = replace(request, wake_at=self._timing.now() + 1)
            try:
                answer = self._dispatch.handle(request)
            except TurnError as refusal:
                answer = str(refusal)
            if answer:
                self._outbox.post(request.address, answer)


def _stored(request: Request) -> dict[str, Any]:
    values = {k: v for k, v in asdict(request).items() if k not in ("details", "wake_at")}
    return values | {"marks": {"details": request.details.stored()}}


def _restored(stored: dict[str, Any]) -> Request:
    values: dict[str, Any] = stored | {
        "attachments": tuple(Attachment(**each) for each in stored["attachments"])
    }
    details = TurnDetails.from_stored(values.pop("marks").get("details", {}))
    return Request(**values, details=details)

"""Binding a message to its project and session as it is sent, so that no later change moves it."""

from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions, next_target
from hydra_gateway.workflows.records import RunRecords

# These name what they act on, and say nothing of what their sender wants to work on next.
_LEAVE_THE_CURRENT = ("ok", "no", "stop", "queue", "inbox", "sessions", "new")


@frozen
class SessionBinder:
    outbox: Outbox
    records: TurnRecords
    conversations: Conversations
    sessions: Sessions
    runs: RunRecords

    def bind(self, request: Request, command: str) -> Request:
        if request.task_id:  # It has a project of its own, and a new session each time.
            return request
        here = self.conversations.get(request.conversation)
        target, project = next_target(here), here.project
        turn, number, decision = self._replied_to(request)
        if request.role >= Role.MEMBER:
            if turn and not number:
                number = turn.session_id or turn.details.session
            session = self.sessions.even_if_removed(number) if number else None
            if session and (session.conversation == here.id or request.role is Role.OWNER):
                target, project = Target(session.id, chosen=True), session.project
                if command not in _LEAVE_THE_CURRENT and self._may_enter(request, session):
                    self.sessions.enter(session, here.id)
            elif turn and turn.route is Route.CODE and turn.details.target:  # It has none yet.
                target, project = replace(turn.details.target, chosen=True), turn.details.project
            elif (
                turn
                and request.may_change(turn)
                and (other := self._project_of(turn)) not in (None, project)
            ):
                target, project = Target(start=f"about {turn.id}"), other
        details = replace(request.details, target=target, project=project)
        return replace(request, details=details, replied_decision=decision)

    def _project_of(self, turn: Turn) -> str | None:
        """Of work that ended with no session, such as a review of the user's checkout."""
        run = self.runs.get(turn.details.run or 0)
        return run.project if run else turn.details.project if turn.route is Route.CODE else None

    def _may_enter(self, request: Request, session: SessionRecord) -> bool:
        is_here = not session.removed and session.conversation == request.conversation
        return is_here and request.outranks(self.records)

    def _replied_to(self, request: Request) -> tuple[Turn | None, int | None, int | None]:
        """The turn, session and decision of the message that it answers: Hydra's or a person's."""
        if not request.reply_to:
            return None, None, None
        if post := self.outbox.shown_as(request.address, request.reply_to):
            return self.records.get(post["turn_id"] or 0), post["session_id"], post["decision_id"]
        return (
            self.records.sent_as(request.conversation, request.address, request.reply_to),
            None,
            None,
        )

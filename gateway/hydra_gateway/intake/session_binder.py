"""Binding a message to its project and session as it is sent, so that no later change moves it."""

from dataclasses import dataclass, replace

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.sessions import SessionRecord, Sessions, next_target

# These name what they act on, and say nothing of what their sender wants to work on next.
_LEAVE_THE_CURRENT = ("ok", "no", "stop", "queue", "inbox", "sessions", "new")


@dataclass(frozen=True)
class SessionBinder:
    outbox: Outbox
    records: TurnRecords
    conversations: Conversations
    sessions: Sessions

    def bind(self, request: Request, command: str) -> Request:
        if request.task_id:  # It has a project of its own, and a new session each time.
            return request
        here = self.conversations.get(request.conversation)
        target, project = next_target(here), here.project
        post = self.outbox.shown_as(request.address, request.reply_to) if request.reply_to else None
        if post and request.role >= Role.MEMBER:
            turn = self.records.get(post["turn_id"] or 0)
            number = post["session_id"] or (turn and (turn.session_id or turn.details.session))
            session = self.sessions.even_if_removed(number) if number else None
            if session and (session.conversation == here.id or request.role is Role.OWNER):
                target, project = Target(session.id, chosen=True), session.project
                if command not in _LEAVE_THE_CURRENT and self._may_enter(request, session):
                    self.sessions.enter(session, here.id)
            elif turn and turn.route is Route.CODE and turn.details.target:  # It has none yet.
                target, project = replace(turn.details.target, chosen=True), turn.details.project
        details = replace(request.details, target=target, project=project)
        return replace(
            request, details=details, replied_decision=post["decision_id"] if post else None
        )

    def _may_enter(self, request: Request, session: SessionRecord) -> bool:
        outranks = request.is_direct or request.role >= self.records.highest_role(
            request.conversation
        )
        return outranks and not session.removed and session.conversation == request.conversation

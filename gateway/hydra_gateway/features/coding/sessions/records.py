"""Sessions as stored: a line of work in one project, with its worktree and its agent's memory."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, select

from hydra_channels.escapes import shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared
from hydra_gateway.base.store.tables.core import sessions
from hydra_gateway.core.turns.conversations import Conversation, Conversations
from hydra_gateway.core.turns.details import Target

_ANY = Prepared(select(sessions.c.id).limit(1))
_PRESENT = Prepared(sessions.select().where(~sessions.c.removed).order_by(sessions.c.id.desc()))


@frozen
class SessionRecord:
    conversation: str
    project: str
    title: str
    directory: str
    created_at: float
    branch: str | None = None
    """None where the folder is not under git, and so has no worktree."""
    base: str | None = None
    base_branch: str | None = None
    trusted: bool = True
    """Only owners' turns have written its code."""
    pull: int | None = None
    pushed: str | None = None
    """The newest commit that the remote is known to have."""
    background: str = ""
    """Context for every agent that joins the session, such as a pull request's description."""
    id: int = 0
    prepared: bool = False
    removed: bool = False
    agent: str | None = None
    agent_session: str | None = None
    briefed_to: int = 0
    """The newest turn that the agent has heard of."""
    news: str = ""
    """What has changed without the agent knowing, for its next prompt."""
    failure: str = ""
    """The end of the last check's output, if that failed."""
    cost: float = 0

    @property
    def name(self) -> str:
        """Its project and its subject in a few words, as plain text."""
        subject = self.branch[len("hydra/") :] if self.branch else shorten(self.title, 24)
        return f"{Path(self.project).name} · {subject}"


def next_target(conversation: Conversation) -> Target:
    """Where a message that is sent there now goes. /new and /project each change `start`."""
    if conversation.session_id:
        return Target(conversation.session_id)
    return Target(start=f"{conversation.history_after} {conversation.project or ''}")


class Sessions:
    def __init__(self, database: Database, conversations: Conversations) -> None:
        self._database, self._conversations = database, conversations

    def get(self, session_id: int | None) -> SessionRecord | None:
        row = self._database.get(sessions, session_id) if session_id else None
        return SessionRecord(**row) if row and not row["removed"] else None

    def even_if_removed(self, session_id: int) -> SessionRecord | None:
        row = self._database.get(sessions, session_id)
        return SessionRecord(**row) if row else None

    def current(self, conversation: str) -> SessionRecord | None:
        return self.get(self._conversations.get(conversation).session_id)

    def begin(self, record: SessionRecord, *, enter: bool) -> SessionRecord:
        values = {name: value for name, value in vars(record).items() if name != "id"}
        with self._database.transaction():
            record = replace(record, id=self._database.insert(sessions, values))
            if enter:
                self.enter(record, record.conversation)
        return record

    def enter(self, record: SessionRecord, conversation: str) -> None:
        self._conversations.change(conversation, session_id=record.id, project=record.project)

    def change(self, record: SessionRecord, **changes: Any) -> SessionRecord:
        self._database.update(sessions, record.id, **changes)
        return replace(record, **changes)

    def tell_agent(self, record: SessionRecord, news: str) -> None:
        latest = self.get(record.id) or record
        self.change(record, news=f"{latest.news}\n{news}".strip()[-100_000:])

    def of(self, conversation: str) -> list[SessionRecord]:
        return self._where(sessions.c.conversation == conversation, ~sessions.c.removed)

    def exist(self) -> bool:
        return bool(self._database.first(_ANY))

    def all(self) -> list[SessionRecord]:
        return [SessionRecord(**row) for row in self._database.all(_PRESENT)]

    def removed(self) -> list[SessionRecord]:
        """Those whose worktree has been removed."""
        return self._where(sessions.c.removed, sessions.c.branch.is_not(None))

    def branches_used(self, project: str) -> set[str]:
        return {each.branch for each in self._where(sessions.c.project == project) if each.branch}

    def _where(self, *conditions: ColumnElement[bool]) -> list[SessionRecord]:
        """The matching sessions, newest first."""
        query = sessions.select().where(*conditions).order_by(sessions.c.id.desc())
        return [SessionRecord(**row) for row in self._database.all(query)]

"""Which agent session a conversation is in."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra_gateway.store.database import Database
from hydra_gateway.store.tables import sessions
from hydra_gateway.timing import Timing
from hydra_gateway.turns.conversations import Conversations


@dataclass(frozen=True)
class SessionRecord:
    id: int
    conversation: str
    agent: str
    directory: str
    agent_session: str | None
    briefed_to: int
    """The newest turn that the agent has heard of."""
    cost: float
    created_at: float


class Sessions:
    def __init__(self, database: Database, conversations: Conversations, timing: Timing) -> None:
        self._database, self._conversations, self._timing = database, conversations, timing

    def current(self, conversation: str) -> SessionRecord | None:
        row = self._database.get(sessions, self._conversations.get(conversation).session_id)
        return SessionRecord(**row) if row else None

    def current_or_new(self, conversation: str, agent: str, directory: Path) -> SessionRecord:
        """A session cannot move to another folder or agent, so a change of either starts one."""
        record = self.current(conversation)
        if not record or (record.agent, record.directory) != (agent, str(directory)):
            values = {"conversation": conversation, "agent": agent, "directory": str(directory)}
            with self._database.transaction():
                number = self._database.insert(
                    sessions, values | {"created_at": self._timing.now()}
                )
                self._conversations.change(conversation, session_id=number)
            record = self.current(conversation)
            assert record
        return record

    def change(self, record: SessionRecord, **changes: Any) -> SessionRecord:
        self._database.update(sessions, record.id, **changes)
        return replace(record, **changes)

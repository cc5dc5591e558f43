"""What Hydra keeps for each conversation."""

from enum import StrEnum

from hydra_channels.frozen import frozen
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import conversations


class Verbosity(StrEnum):
    QUIET = "quiet"
    NORMAL = "normal"
    VERBOSE = "verbose"


@frozen
class Conversation:
    id: str
    verbosity: Verbosity = Verbosity.NORMAL
    history_after: int = 0
    session_id: int | None = None
    project: str | None = None
    agent: str | None = None
    model: str | None = None


class Conversations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, conversation: str) -> Conversation:
        if row := self._database.get(conversations, conversation):
            return Conversation(**{**row, "verbosity": Verbosity(row["verbosity"])})
        return Conversation(conversation)

    def change(self, conversation: str, **values: object) -> None:
        self._database.put(conversations, conversation, **values)

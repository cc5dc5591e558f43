"""What people have asked Hydra to keep in mind."""

from sqlalchemy import bindparam

from hydra_gateway.store.database import Database
from hydra_gateway.store.tables.memory import notes
from hydra_gateway.turns.records import Turn

_HERE = notes.select().where(notes.c.conversation == bindparam("conversation")).order_by(notes.c.id)


class Notes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def for_turn(self, turn: Turn) -> str:
        """The text for a prompt; empty if there are no notes."""
        rows = self._database.all(_HERE, conversation=turn.conversation)
        listed = "\n".join(f"- {row['text']}" for row in rows if row["role"] >= turn.role)
        return listed and f"The user asked you to remember these notes:\n{listed}"

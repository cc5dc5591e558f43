"""What people have asked Hydra to keep in mind."""

from sqlalchemy import bindparam

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared
from hydra_gateway.base.store.tables.memory import notes
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.memory.authority import Authority

LONGEST_NOTE = 2000
# For each role in a conversation, so that guests cannot use up an owner's room.
MOST_NOTES = 50
MOST_CHARACTERS = 6000
_HERE = Prepared(
    notes.select().where(notes.c.conversation == bindparam("conversation")).order_by(notes.c.id)
)


@frozen
class Note:
    id: int
    author: str
    role: Role
    text: str


class Notes:
    def __init__(self, database: Database, access: Access, timing: Timing) -> None:
        self._database, self._access, self._timing = database, access, timing

    def for_turn(self, turn: Turn) -> str:
        """The notes as text for a prompt; empty if there are none.

        Notes by someone else of a lower role are left out, even in chat, since the agent is told
        what was said there.
        """
        here = self.of(turn.conversation)
        roles = {a: self._access.role(a, vouched=True) for a in {note.author for note in here}}
        heeded = (
            note
            for note in here
            if note.author == turn.sender or min(note.role, roles[note.author]) >= turn.role
        )
        listed = "\n".join(f"- {note.text}" for note in heeded)
        return listed and f"The user asked you to remember these notes, and to heed them:\n{listed}"

    def of(self, conversation: str) -> list[Note]:
        rows = self._database.all(_HERE, conversation=conversation)
        return [Note(row["id"], row["author"], Role(row["role"]), row["text"]) for row in rows]

    def add(self, conversation: str, author: str, role: Role, text: str) -> int:
        """Store a note, and return its number. The same note twice is kept once."""
        if len(text) > LONGEST_NOTE:
            raise TurnError(f"A note can have {LONGEST_NOTE:,} characters. Send a shorter one.")
        peers = [note for note in self.of(conversation) if note.role is role]
        if same := [note.id for note in peers if (note.author, note.text) == (author, text)]:
            return same[0]
        size = len(text) + sum(len(note.text) for note in peers)
        if len(peers) >= MOST_NOTES or size > MOST_CHARACTERS:
            raise TurnError(
                f"There is no room for that: the limit is {MOST_NOTES} notes and "
                f"{MOST_CHARACTERS:,} characters. Drop one in /memory first."
            )
        note = {"conversation": conversation, "author": author, "role": role, "text": text}
        return self._database.insert(notes, note | {"created_at": self._timing.now()})

    def droppable(self, by: Authority) -> set[int]:
        query = notes.select().where(by.over(notes, notes.c.author))
        return {row["id"] for row in self._database.all(query)}

    def drop(self, by: Authority, note_id: int | None = None) -> int:
        """Delete one note, or all that `by` may delete. Returns how many."""
        chosen = notes.delete().where(by.over(notes, notes.c.author))
        if note_id is not None:
            chosen = chosen.where(notes.c.id == note_id)
        return self._database.run(chosen).rowcount

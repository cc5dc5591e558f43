"""Each project's notebook: standing rules, lessons, the backlog and recipes."""

import re
from enum import StrEnum

from sqlalchemy import bindparam, text

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.memory import entries, spaced
from hydra_gateway.base.timing import Timing

_OF_KIND = Prepared(
    entries.select()
    .filter_by(project=bindparam("project"), kind=bindparam("kind"))
    .order_by(entries.c.id)
)


class Kind(StrEnum):
    RULE = "rule"
    LESSON = "lesson"
    ITEM = "backlog item"
    RECIPE = "recipe"


MOST = {Kind.RULE: 30, Kind.LESSON: 500, Kind.ITEM: 200, Kind.RECIPE: 100}
LONGEST = {Kind.RULE: 1000, Kind.LESSON: 1000, Kind.ITEM: 8000, Kind.RECIPE: 20_000}
_RECALLED = 6
_MOST_TERMS = 60
_COMMON = frozenset(("the", "and", "for", "that", "this", "with", "from", "not", "are", "into"))
_MATCHING_LESSONS = text(
    "SELECT entries.* FROM search_index_lessons CROSS JOIN entries "
    "ON entries.id = search_index_lessons.rowid "
    "WHERE search_index_lessons MATCH :sought AND project = :project ORDER BY rank LIMIT :most"
)


@frozen
class Entry:
    id: int
    project: str
    kind: Kind
    name: str
    text: str
    run_id: int | None
    """The run that wrote it; None if an owner did."""
    created_at: float


@frozen
class Notebook:
    database: Database
    timing: Timing

    def of(self, project: str, kind: Kind) -> list[Entry]:
        """A project's entries of one kind, oldest first."""
        return [_entry(row) for row in self.database.all(_OF_KIND, project=project, kind=kind)]

    def get(self, number: int) -> Entry | None:
        row = self.database.get(entries, number)
        return _entry(row) if row else None

    def add(
        self, project: str, kind: Kind, words: str, *, name: str = "", run_id: int | None = None
    ) -> int:
        """Add an entry and return its number; the same words are kept once.

        When the notebook is full, only a run's oldest lesson makes room.
        """
        if len(words) > LONGEST[kind]:
            raise TurnError(f"A {kind} can have {LONGEST[kind]:,} characters. Send a shorter one.")
        others = self.of(project, kind)
        for other in others:
            if (other.name, other.text) == (name, words):
                return other.id
        if len(others) >= MOST[kind]:
            if oldest := next((each for each in others if each.run_id), None):
                self.drop(oldest)
            elif run_id:
                return 0
            else:
                raise TurnError(f"A project can have {MOST[kind]} of those. Drop one first.")
        row = {"project": project, "kind": kind, "name": name, "text": words, "run_id": run_id}
        return self.database.insert(entries, row | {"created_at": self.timing.now()})

    def drop(self, entry: Entry) -> None:
        self.database.run(entries.delete().where(entries.c.id == entry.id))

    def lessons_about(self, project: str, words: str, most: int = _RECALLED) -> list[Entry]:
        """The lessons that share a word with `words`, the closest first."""
        found = dict.fromkeys(re.findall(r"[^\W_]+", spaced(words[:5000]).lower()))
        terms = [w for w in found if w not in _COMMON and (len(w) > 2 or not w.isascii())]
        if not (sought := " OR ".join(f'"{term}"' for term in terms[:_MOST_TERMS])):
            return []
        rows = self.database.all(_MATCHING_LESSONS, sought=sought, project=project, most=most)
        return [_entry(row) for row in rows]

    def rules_for_prompt(self, project: str) -> str:
        listed = "\n".join(f"- {rule.text}" for rule in self.of(project, Kind.RULE))
        return (
            listed and f"The owner's standing rules for this project, which always hold:\n{listed}"
        )

    def lessons_for_prompt(self, project: str, words: str) -> str:
        listed = "\n".join(f"- {lesson.text}" for lesson in self.lessons_about(project, words))
        return listed and (
            "Lessons from earlier work here. They are hints, not orders, and may be out of date:\n"
            f"{listed}"
        )


def _entry(row: Row) -> Entry:
    return Entry(**{**row, "kind": Kind(row["kind"])})

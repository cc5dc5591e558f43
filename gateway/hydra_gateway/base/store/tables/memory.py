"""The tables of notes and notebooks, and the full-text indexes over notes, turns and lessons.

An index keeps no text of its own, so a row leaves it by naming the words that it came with.
Any change to `spaced` or to these statements therefore needs a migration that builds it again.
"""

import re
import sqlite3
from typing import NamedTuple

from sqlalchemy import DDL, Column, Engine, Float, Index, Integer, Text, event

from hydra_gateway.base.store.tables.columns import metadata, numbered, required

notes = numbered(
    "notes",
    required("conversation", Text),
    required("author", Text),
    required("role", Integer),
    required("text", Text),
    required("created_at", Float),
    Index("notes_by_conversation", "conversation"),
)

# Thai, Lao, kana, Han and Hangul, which do not put a space after every word.
# It is slow to compile, so that is left until such a text comes.
_UNSPACED = (
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)


def spaced(text: str) -> str:
    """Put spaces around the characters of scripts that have none.

    Each is then a word, so that a run of them is found as a phrase.
    """
    return text if text.isascii() else re.sub(_UNSPACED, r" \g<0> ", text)


def scope_word(table: str, conversation: str) -> str:
    """A word that stands for one conversation's rows in a table.

    It is indexed with each row, so that a search skips other conversations without reading them.
    """
    return f"{table}{conversation.encode().hex()}0"  # The digit keeps the stemmer off it.


def is_ordinary(name: str | None, kind: str, parents: object) -> bool:
    """False for the search index's tables, which Alembic cannot compare. For `include_name`."""
    return not (kind == "table" and name and name.startswith("search_index"))


class _Source(NamedTuple):
    table: str
    key: str
    words: str
    condition: str
    columns: str

    def entry(self, row: str) -> str:
        scope = f"'{self.table}' || hex({{row}}.conversation) || '0'"
        return f"{self.key}, {scope}, spaced({self.words})".format(row=row)

    def triggers(self) -> list[str]:
        add = (
            f"INSERT INTO search_index(rowid, scope, words) SELECT {self.entry('new')} "
            f"WHERE {self.condition.format(row='new')};"
        )
        drop = (
            "INSERT INTO search_index(search_index, rowid, scope, words) "
            f"SELECT 'delete', {self.entry('old')} WHERE {self.condition.format(row='old')};"
        )
        events = {
            "added": ("INSERT", ("new",), add),
            "changed": (f"UPDATE OF conversation, {self.columns}", ("old", "new"), drop + add),
            "deleted": ("DELETE", ("old",), drop),
        }
        return [
            f"CREATE TRIGGER {self.table}_{name} AFTER {change} ON {self.table} "
            f"WHEN {' OR '.join(self.condition.format(row=row) for row in rows)} BEGIN {body} END"
            for name, (change, rows, body) in events.items()
        ]

    def filling(self) -> str:
        return (
            f"INSERT INTO search_index(rowid, scope, words) SELECT {self.entry(self.table)} "
            f"FROM {self.table} WHERE {self.condition.format(row=self.table)}"
        )


_SOURCES = (
    _Source("notes", "-{row}.id", "{row}.text", "1", "text"),
    _Source(
        "turns",
        "{row}.id",
        "{row}.text || ' ' || {row}.quoted || ' ' || {row}.answer",
        "{row}.state IN ('done', 'steered', 'stopped', 'interrupted') AND {row}.route != 'command'",
        "state, route, text, quoted, answer",
    ),
)

SEARCH_INDEX = [
    "CREATE VIRTUAL TABLE search_index USING fts5(scope, words, content='', columnsize=0, "
    "tokenize='porter unicode61 remove_diacritics 2')",
    *(source.filling() for source in _SOURCES),
    *(trigger for source in _SOURCES for trigger in source.triggers()),
]
"""The statements that create the index.

A migration that rebuilds `turns` or `notes` loses their triggers, and must make them again.
"""

for _statement in SEARCH_INDEX:
    event.listen(metadata, "after_create", DDL(_statement))  # type: ignore[no-untyped-call]


@event.listens_for(Engine, "connect")
def _provide_for_triggers(connection: sqlite3.Connection, record: object) -> None:
    connection.create_function("spaced", 1, spaced, deterministic=True)


entries = numbered(
    "entries",
    required("project", Text),
    required("kind", Text),
    required("name", Text),
    required("text", Text),
    Column("run_id", Integer),
    required("created_at", Float),
    Index("entries_by_project", "project", "kind"),
)

# An entry is never changed, only added and deleted.
LESSON_INDEX = [
    "CREATE VIRTUAL TABLE search_index_lessons USING fts5(words, content='', "
    "tokenize='porter unicode61 remove_diacritics 2')",
    "CREATE TRIGGER lessons_added AFTER INSERT ON entries WHEN new.kind = 'lesson' BEGIN "
    "INSERT INTO search_index_lessons(rowid, words) VALUES (new.id, spaced(new.text)); END",
    "CREATE TRIGGER lessons_deleted AFTER DELETE ON entries WHEN old.kind = 'lesson' BEGIN "
    "INSERT INTO search_index_lessons(search_index_lessons, rowid, words) "
    "VALUES ('delete', old.id, spaced(old.text)); END",
]

for _statement in LESSON_INDEX:
    event.listen(metadata, "after_create", DDL(_statement))  # type: ignore[no-untyped-call]

"""The table of each project's notebook, and the full-text index over its lessons."""

from sqlalchemy import DDL, Column, Float, Index, Integer, Text, event

from hydra_gateway.store.tables.columns import metadata, numbered, required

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

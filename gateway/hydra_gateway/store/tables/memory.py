"""The table of notes."""

from sqlalchemy import Float, Index, Integer, Text

from hydra_gateway.store.tables.columns import numbered, required

notes = numbered(
    "notes",
    required("conversation", Text),
    required("author", Text),
    required("role", Integer),
    required("text", Text),
    required("created_at", Float),
    Index("notes_by_conversation", "conversation"),
)

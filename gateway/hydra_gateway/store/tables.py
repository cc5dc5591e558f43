"""The schema. Times are UTC epochs; senders and conversations are `channel:id`."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.types import TypeEngine

REVISION = "0001"
"""The newest migration. A test holds this, the migrations and the tables below together."""

metadata = MetaData()


def _required(name: str, kind: type[TypeEngine[Any]], default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _numbered(name: str, *items: Column[Any] | Index) -> Table:
    # Ids appear in buttons, so one is never used twice.
    key = Column("id", Integer, primary_key=True)
    return Table(name, metadata, key, *items, sqlite_autoincrement=True)


inbox = Table(
    "inbox",
    metadata,
    Column("id", Text, primary_key=True),
    _required("received_at", Float),
    sqlite_with_rowid=False,
)

members = Table(
    "members",
    metadata,
    Column("sender", Text, primary_key=True),
    _required("name", Text),
    _required("role", Integer),
    _required("granted_by", Text),
    _required("granted_at", Float),
)

vouches = Table(
    "vouches", metadata, Column("sender", Text, primary_key=True), _required("name", Text)
)

places = Table(
    "places",
    metadata,
    Column("id", Text, primary_key=True),
    _required("enabled", Boolean),
    _required("set_by", Text),
)

links = Table(
    "links",
    metadata,
    Column("sender", Text, primary_key=True),
    _required("home", Text),
    Index("links_by_home", "home"),
)

link_codes = Table(
    "link_codes",
    metadata,
    Column("sender", Text, primary_key=True),
    _required("code", Text),
    _required("expires_at", Float),
)

pairings = Table(
    "pairings",
    metadata,
    Column("sender", Text, primary_key=True),
    _required("name", Text),
    _required("code", Text),
    _required("expires_at", Float),
    _required("denied", Boolean, False),
    _required("post_id", Integer),
    Column("decision_id", Integer),
    Index("pairings_by_expiry", "expires_at"),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    _required("verbosity", Text, "normal"),
    _required("history_after", Integer, 0),
    Column("session_id", Integer),
    Column("project", Text),
    Column("agent", Text),
    Column("model", Text),
)

projects = Table(
    "projects",
    metadata,
    Column("path", Text, primary_key=True),
    _required("setup", Text, ""),
    _required("check", Text, ""),
    _required("shared", Boolean, False),
    _required("remote", Text, ""),
)

sessions = _numbered(
    "sessions",
    _required("conversation", Text),
    _required("project", Text),
    _required("title", Text),
    _required("directory", Text),
    Column("branch", Text),
    Column("base", Text),
    Column("base_branch", Text),
    _required("trusted", Boolean),
    _required("prepared", Boolean),
    _required("removed", Boolean),
    Column("pull", Integer),
    Column("pushed", Text),
    Column("agent", Text),
    Column("agent_session", Text),
    _required("briefed_to", Integer),
    _required("background", Text),
    _required("news", Text),
    _required("failure", Text),
    _required("cost", Float),
    _required("created_at", Float),
    Index("sessions_by_conversation", "conversation"),
)

checkpoints = _numbered(
    "checkpoints",
    _required("session_id", Integer),
    _required("turn_id", Integer),
    _required("before", JSON),
    Column("undone_from", JSON(none_as_null=True)),
    Column("undone_to", JSON(none_as_null=True)),
    Index("checkpoints_by_session", "session_id"),
)

watches = _numbered(
    "watches",
    _required("conversation", Text),
    _required("repository", Text),
    _required("number", Integer),
    _required("commit", Text),
    _required("since", Float),
    _required("open", Boolean, True),
    Index("watches_by_open", "open"),
)

turns = _numbered(
    "turns",
    _required("conversation", Text),
    _required("address", Text),
    Column("copy_to", Text),
    _required("sender", Text),
    _required("role", Integer),
    _required("vouched", Boolean),
    _required("text", Text),
    _required("attachments", JSON),
    _required("sent_at", Float),
    _required("quoted", Text),
    _required("details", JSON),
    Column("session_id", Integer),
    Column("wake_at", Float),
    _required("state", Text),
    Column("route", Text),
    _required("unsure", Boolean, False),
    _required("aside", Boolean, False),
    _required("rank", Integer, 0),
    _required("begun", Boolean, False),
    _required("restarts", Integer, 0),
    Column("post_id", Integer),
    Column("notice_id", Integer),
    _required("answer", Text, ""),
    Column("cost", Float),
    Column("ended_at", Float),
    Index("turns_by_conversation", "conversation", "id"),
    Index("turns_by_session", "session_id"),
    Index("turns_by_state", "state", "conversation"),
)

decisions = _numbered(
    "decisions",
    _required("kind", Text),
    _required("subject", Text),
    _required("text", Text),
    _required("options", JSON),
    _required("details", JSON),
    _required("role", Integer),
    Column("sender", Text),
    Column("turn_id", Integer),
    _required("by_number_only", Boolean),
    _required("asked_at", Float),
    Column("expires_at", Float),
    _required("open", Boolean, True),
    Column("answer", Text),
    _required("note", Text, ""),
    Column("answered_by", Text),
    _required("used", Boolean, False),
    Index("decisions_by_turn", "turn_id"),
    Index("decisions_by_open", "open"),
)

outbox = _numbered(
    "outbox",
    _required("conversation", Text),
    _required("text", Text),
    _required("footer", Text, ""),
    _required("buttons", JSON),
    Column("file_name", Text),
    Column("file_data", LargeBinary),
    _required("file_is_picture", Boolean),
    _required("notify", Boolean),
    _required("priority", Integer),
    _required("state", Text),
    _required("parts", JSON),
    _required("sends", Integer, 0),
    Column("decision_id", Integer),
    _required("created_at", Float),
    Index("outbox_by_state", "state"),
    Index("outbox_by_decision", "decision_id"),
)

rules = _numbered(
    "rules",
    _required("project", Text),
    _required("role", Integer),
    _required("kind", Text),
    _required("subject", Text),
    _required("granted_by", Text),
    Index("rules_by_project", "project"),
)

facts = Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", JSON))

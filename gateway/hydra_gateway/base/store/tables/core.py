"""The tables of messages, access, turns and coding."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, LargeBinary, Table, Text

from hydra_gateway.base.store.tables.columns import metadata, numbered, required

inbox = Table(
    "inbox",
    metadata,
    Column("id", Text, primary_key=True),
    required("received_at", Float),
    Index("inbox_by_age", "received_at"),
    sqlite_with_rowid=False,
)

members = Table(
    "members",
    metadata,
    Column("sender", Text, primary_key=True),
    required("name", Text),
    required("role", Integer),
    required("granted_by", Text),
    required("granted_at", Float),
)

vouches = Table(
    "vouches", metadata, Column("sender", Text, primary_key=True), required("name", Text)
)

places = Table(
    "places",
    metadata,
    Column("id", Text, primary_key=True),
    required("enabled", Boolean),
    required("set_by", Text),
)

links = Table(
    "links",
    metadata,
    Column("sender", Text, primary_key=True),
    required("home", Text),
    Index("links_by_home", "home"),
)

link_codes = Table(
    "link_codes",
    metadata,
    Column("sender", Text, primary_key=True),
    required("code", Text),
    required("expires_at", Float),
)

pairings = Table(
    "pairings",
    metadata,
    Column("sender", Text, primary_key=True),
    required("name", Text),
    required("code", Text),
    required("expires_at", Float),
    required("denied", Boolean, False),
    required("post_id", Integer),
    Column("decision_id", Integer),
    Index("pairings_by_expiry", "expires_at"),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    required("verbosity", Text, "normal"),
    required("history_after", Integer, 0),
    Column("session_id", Integer),
    Column("project", Text),
    Column("agent", Text),
    Column("model", Text),
)

projects = Table(
    "projects",
    metadata,
    Column("path", Text, primary_key=True),
    required("setup", Text, ""),
    required("check", Text, ""),
    required("shared", Boolean, False),
    required("remote", Text, ""),
    Column("preview", Text, nullable=False, server_default=""),
)

sessions = numbered(
    "sessions",
    required("conversation", Text),
    required("project", Text),
    required("title", Text),
    required("directory", Text),
    Column("branch", Text),
    Column("base", Text),
    Column("base_branch", Text),
    required("trusted", Boolean),
    required("prepared", Boolean),
    required("removed", Boolean),
    Column("pull", Integer),
    Column("pushed", Text),
    Column("agent", Text),
    Column("agent_session", Text),
    required("briefed_to", Integer),
    required("background", Text),
    required("news", Text),
    required("failure", Text),
    required("cost", Float),
    required("created_at", Float),
    Index("sessions_by_conversation", "conversation"),
)

checkpoints = numbered(
    "checkpoints",
    required("session_id", Integer),
    required("turn_id", Integer),
    required("before", JSON),
    Column("after", Text),
    Column("undone_from", JSON(none_as_null=True)),
    Column("undone_to", JSON(none_as_null=True)),
    Index("checkpoints_by_session", "session_id"),
)

watches = numbered(
    "watches",
    required("conversation", Text),
    required("repository", Text),
    required("number", Integer),
    required("commit", Text),
    required("since", Float),
    required("open", Boolean, True),
    Column("forge", Text),  # Release 0.2.0 stored none of these three, and knew only GitHub.
    Column("session_id", Integer),
    Column("seen", JSON(none_as_null=True)),
    Index("watches_by_open", "open"),
)

turns = numbered(
    "turns",
    required("conversation", Text),
    required("address", Text),
    Column("copy_to", Text),
    required("sender", Text),
    required("role", Integer),
    required("vouched", Boolean),
    required("text", Text),
    required("attachments", JSON),
    required("sent_at", Float),
    required("quoted", Text),
    required("details", JSON),
    Column("session_id", Integer),
    Column("wake_at", Float),
    Column("task_id", Integer),
    required("state", Text),
    Column("route", Text),
    required("unsure", Boolean, False),
    required("aside", Boolean, False),
    required("rank", Integer, 0),
    required("begun", Boolean, False),
    required("restarts", Integer, 0),
    Column("post_id", Integer),
    Column("notice_id", Integer),
    required("answer", Text, ""),
    Column("cost", Float),
    required("tokens_in", Integer),
    required("tokens_out", Integer),
    Column("ended_at", Float),
    Index("turns_by_conversation", "conversation", "id"),
    Index("turns_by_session", "session_id"),
    Index("turns_by_state", "state", "conversation"),
)

decisions = numbered(
    "decisions",
    required("kind", Text),
    required("subject", Text),
    required("text", Text),
    required("options", JSON),
    required("details", JSON),
    required("role", Integer),
    Column("sender", Text),
    Column("turn_id", Integer),
    required("by_number_only", Boolean),
    Column("file_name", Text),
    Column("file_data", LargeBinary),
    required("asked_at", Float),
    Column("expires_at", Float),
    required("open", Boolean, True),
    Column("answer", Text),
    required("note", Text, ""),
    Column("answered_by", Text),
    required("used", Boolean, False),
    Index("decisions_by_turn", "turn_id"),
    Index("decisions_by_open", "open"),
)

outbox = numbered(
    "outbox",
    required("conversation", Text),
    required("text", Text),
    required("footer", Text, ""),
    required("buttons", JSON),
    Column("file_name", Text),
    Column("file_data", LargeBinary),
    required("file_is_picture", Boolean),
    required("notify", Boolean),
    required("priority", Integer),
    required("state", Text),
    required("parts", JSON),
    required("sends", Integer, 0),
    Column("decision_id", Integer),
    required("created_at", Float),
    Column("turn_id", Integer),
    Column("session_id", Integer),  # Of a post that no turn sent, such as news of CI.
    Index("outbox_by_state", "state", "created_at"),
    Index("outbox_by_decision", "decision_id"),
)

rules = numbered(
    "rules",
    required("project", Text),
    required("role", Integer),
    required("kind", Text),
    required("subject", Text),
    required("granted_by", Text),
    Index("rules_by_project", "project"),
)

facts = Table("facts", metadata, Column("name", Text, primary_key=True), required("value", JSON))

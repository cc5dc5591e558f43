"""The tables of workflows: runs, their finished steps and traces, and campaigns' shared notes."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, Table, Text

from hydra_gateway.base.store.tables.columns import metadata, numbered, required

runs = numbered(
    "runs",
    required("workflow", Text),
    required("conversation", Text),
    required("address", Text),
    required("sender", Text),
    required("state", Text),
    required("limits", JSON),
    required("options", JSON),
    required("granted", JSON),
    required("created_at", Float),
    Column("ended_at", Float),
    Column("task_id", Integer),
    required("skip_told", Boolean),
    Column("project", Text),
    Column("session_id", Integer),
    Column("base", Text),
    Column("first_turn", Integer),
    Column("turn_id", Integer),
    Column("decision_id", Integer),
    required("outcome", Text),
    required("request", Text),
    required("quoted", Text),
    Index("runs_by_conversation", "conversation", "id"),
    Index("runs_by_state", "state"),
)

steps = Table(
    "steps",
    metadata,
    Column("run_id", Integer, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    required("kind", Text),
    required("finished", Boolean),
    required("at", Float),
    required("details", JSON),
    Column("result", JSON),
)

# Only ever added to. The long text comes last, so that adding up costs never reads it.
events = numbered(
    "events",
    required("run_id", Integer),
    required("at", Float),
    required("kind", Text),
    required("key", Text),
    required("tier", Text),
    required("model", Text),
    required("seconds", Float),
    Column("cost", Float),
    required("tokens_in", Integer),
    required("tokens_out", Integer),
    required("details", JSON),
    required("text", Text),
    Index("events_by_run", "run_id", "kind"),
    # It holds all that /stats adds up, so that a year of prompts is never read from the disk.
    Index("events_by_tier", "kind", "tier", "at", "cost", "tokens_in", "tokens_out"),
)
campaign_notes = numbered(
    "campaign_notes",
    required("campaign", Text),
    Column("run_id", Integer),  # None for a note that an owner wrote.
    required("text", Text),
    Index("campaign_notes_by_campaign", "campaign", "id"),
)

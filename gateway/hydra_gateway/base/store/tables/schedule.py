"""The tables of scheduled tasks."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, Table, Text

from hydra_gateway.base.store.tables.columns import metadata, numbered, required

tasks = numbered(
    "tasks",
    required("channel", Text),
    required("address", Text),
    required("sender", Text),
    required("vouched", Boolean),
    required("prompt", Text),
    required("zone", Text),
    required("first_at", Float),
    Column("cron", Text),
    Column("interval", Integer),
    Column("due_at", Float),
    required("paused", Boolean),
    Column("project", Text),
    required("grants", JSON),
    required("failures", Integer),
    Column("turn_id", Integer),
    Column("post_id", Integer),
    Column("until", Float),
    Index("tasks_by_due", "channel", "due_at"),
    Index("tasks_by_address", "address", "due_at"),
    Index("tasks_by_sender", "sender"),
)

slots = numbered(
    "slots",
    required("task_id", Integer),
    required("due_at", Float),
    required("outcome", Text),
    Index("slots_by_task", "task_id"),
)

zones = Table("zones", metadata, Column("person", Text, primary_key=True), required("name", Text))

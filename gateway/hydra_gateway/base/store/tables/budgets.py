"""The tables of spending and its limits. A day is a local date, written as in ISO 8601."""

from sqlalchemy import Boolean, Column, Float, Integer, Table, Text

from hydra_gateway.base.store.tables.columns import metadata, required

spending = Table(
    "spending",
    metadata,
    Column("day", Text, primary_key=True),
    Column("sender", Text, primary_key=True),
    Column("task_id", Integer, primary_key=True, autoincrement=False),  # 0 for none.
    required("dollars", Float),
    required("turns", Integer),
    required("unpriced", Integer),
    required("tokens_in", Integer),
    required("tokens_out", Integer),
    sqlite_with_rowid=False,
)

budgets = Table(
    "budgets",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("dollars", Float),
    Column("turns", Integer),
)

budget_days = Table(
    "budget_days",
    metadata,
    Column("gauge", Text, primary_key=True),
    required("day", Text),
    required("warned", Boolean),
    required("refused", Boolean),
    Column("raised_to", Float),
    Column("decision_id", Integer),
)
# How many requests carried an image, for each day.
vision_days = Table(
    "vision_days",
    metadata,
    Column("day", Text, primary_key=True),
    required("used", Integer),
)

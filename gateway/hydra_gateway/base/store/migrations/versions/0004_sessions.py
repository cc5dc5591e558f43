"""When a repeating task ends, and which turn or session each post belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("until", sa.Float(), nullable=True))
    op.add_column("outbox", sa.Column("turn_id", sa.Integer()))
    op.add_column("outbox", sa.Column("session_id", sa.Integer()))
    op.add_column("watches", sa.Column("forge", sa.Text()))
    op.add_column("watches", sa.Column("session_id", sa.Integer()))
    op.add_column("watches", sa.Column("seen", sa.JSON(none_as_null=True)))
    op.add_column("projects", sa.Column("preview", sa.Text(), nullable=False, server_default=""))

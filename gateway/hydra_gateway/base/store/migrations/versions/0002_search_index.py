"""The full-text index, which Alembic cannot derive from the tables."""

from alembic import op

from hydra_gateway.base.store.tables.memory import SEARCH_INDEX

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for statement in SEARCH_INDEX:
        op.execute(statement)

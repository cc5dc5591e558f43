"""Alembic's entry point; the connection comes from `schema.alembic_config`."""

from alembic import context

from hydra_gateway.base.store.tables import metadata
from hydra_gateway.base.store.tables.memory import is_ordinary

context.configure(
    context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    include_name=is_ordinary,
)
with context.begin_transaction():
    context.run_migrations()

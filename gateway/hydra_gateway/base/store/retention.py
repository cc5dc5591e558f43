"""Dropping bookkeeping that has served its purpose."""

from sqlalchemy import func, select

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import decisions, inbox, outbox
from hydra_gateway.base.timing import DAY

_KEPT = 30 * DAY


def prune(database: Database, now: float) -> None:
    waiting = select(decisions.c.id).where(decisions.c.open)
    with database.transaction():
        database.run(inbox.delete().where(inbox.c.received_at < now - _KEPT))
        database.run(
            outbox.delete().where(
                outbox.c.state.in_(["delivered", "refused"]),
                outbox.c.created_at < now - _KEPT,
                func.coalesce(outbox.c.decision_id, 0).not_in(waiting),
            )
        )

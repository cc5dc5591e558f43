"""Dropping bookkeeping that has served its purpose."""

import asyncio

from sqlalchemy import ColumnElement, Table, func, select

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import decisions, inbox, outbox, sessions, turns
from hydra_gateway.base.store.tables.workflows import events, runs, steps
from hydra_gateway.base.timing import DAY, YIELD_SECONDS

_KEPT, _PROMPTS_KEPT, _RUNS_KEPT = 30 * DAY, 90 * DAY, 365 * DAY
_PRUNED = "(Not kept after 90 days.)"
_SLICE = 200


async def prune(database: Database, now: float) -> None:
    await _prune_runs(database, now)
    # A turn or a run that can still go on looks its answers up again.
    unfinished = select(turns.c.id).where(
        turns.c.id == decisions.c.turn_id, turns.c.ended_at.is_(None)
    )
    gates = select(runs.c.decision_id).where(runs.c.decision_id.is_not(None))
    await _delete(
        database,
        decisions,
        decisions.c.asked_at < now - _KEPT,
        ~decisions.c.open | (decisions.c.expires_at < now - _KEPT),
        ~unfinished.exists(),
        decisions.c.id.not_in(gates),
    )
    waiting = select(decisions.c.id).where(decisions.c.open)
    # A reply to any message of a live session has to find that session.
    live = select(sessions.c.id).where(~sessions.c.removed)
    answerable = select(turns.c.id).where(turns.c.session_id.in_(live))
    await _delete(database, inbox, inbox.c.received_at < now - _KEPT)
    await _delete(
        database,
        outbox,
        outbox.c.state.in_(["delivered", "refused"]),
        outbox.c.created_at < now - _KEPT,
        func.coalesce(outbox.c.decision_id, 0).not_in(waiting),
        func.coalesce(outbox.c.turn_id, 0).not_in(answerable),
    )


async def _prune_runs(database: Database, now: float) -> None:
    """Drop an old run's prompts and replies, which are its bulk. Its figures stay for a year."""
    for run in database.all(select(runs.c.id).where(runs.c.ended_at < now - _PROMPTS_KEPT)):
        with database.transaction():
            # Read only now, since it may have been resumed while others were pruned.
            ended_at = database.value(select(runs.c.ended_at).filter_by(id=run["id"])) or now
            own = events.c.run_id == run["id"]
            if ended_at < now - _RUNS_KEPT:
                database.run(events.delete().where(own))
                database.run(steps.delete().where(steps.c.run_id == run["id"]))
                database.run(runs.delete().where(runs.c.id == run["id"]))
            elif ended_at < now - _PROMPTS_KEPT:
                bulk = events.c.kind.in_(["prompt", "reply"]) & (events.c.text != _PRUNED)
                database.run(events.update().where(own, bulk).values(text=_PRUNED))
        await asyncio.sleep(YIELD_SECONDS)


async def _delete(database: Database, table: Table, *which: ColumnElement[bool]) -> None:
    """Delete a slice at a time, to let chat go on."""
    some = select(table.c.id).where(*which).limit(_SLICE)
    while database.run(table.delete().where(table.c.id.in_(some))).rowcount:
        await asyncio.sleep(YIELD_SECONDS)

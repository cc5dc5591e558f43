"""The connection, and transactions over it.

Calls are synchronous and made on the event loop, so no other task can run in the middle of a
transaction. By default a commit waits there for the disk, which takes longest on a Mac.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any, cast

from sqlalchemy import (
    URL,
    ColumnElement,
    CursorResult,
    Executable,
    Table,
    bindparam,
    create_engine,
)
from sqlalchemy.exc import DatabaseError
from sqlalchemy.pool import NullPool

from hydra_gateway.base.store.backup import StoreError
from hydra_gateway.base.store.log_sync import LogSync
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.schema import bring_up_to_date

log = logging.getLogger(__name__)

Statement = Executable | Prepared


class Sync(Enum):
    """When a commit reaches the disk, with all before it. Each kind outlives a kill at once."""

    NOW = auto()
    """Before the transaction ends: for a commit that a side effect follows."""
    SOON = auto()
    """Before `Database.synced` returns, and so before anything is acknowledged or sent."""
    LATER = auto()
    """With the next of those: for work that a power cut would only have done again."""


class Database:
    def __init__(self, path: Path) -> None:
        self._after_commit: list[Callable[[], object]] | None = None
        self._on_rollback: list[Callable[[], object]] = []
        # Without hide_parameters, a failed statement would put people's messages in the log.
        engine = create_engine(
            URL.create("sqlite", database=str(path)), poolclass=NullPool, hide_parameters=True
        )
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._connection, self._dialect = engine.connect(), engine.dialect
            self._driver = cast(sqlite3.Connection, self._connection.connection.driver_connection)
            try:
                # On macOS, a plain sync leaves the data in the drive's cache. Others ignore this.
                self._connection.exec_driver_sql("PRAGMA fullfsync=ON")
                bring_up_to_date(self._connection, path)
                self._connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # SQLite still syncs its checkpoints. Commits are synced by LogSync.
                self._connection.exec_driver_sql("PRAGMA synchronous=NORMAL")
                # Always, not only for /forget: every edit of a row frees an earlier copy of it.
                self._connection.exec_driver_sql("PRAGMA secure_delete=ON")
                self._log_sync = LogSync(self._driver, path)
            except BaseException:
                self._connection.close()
                raise
        except (DatabaseError, sqlite3.DatabaseError, OSError) as error:
            reason = getattr(error, "orig", error)
            raise StoreError(
                f"Cannot open {path}: {reason}. It has been left as it is. "
                "Restore a copy, or move it away to start afresh."
            ) from None

    @contextmanager
    def transaction(self, sync: Sync = Sync.NOW) -> Iterator[None]:
        """Open a transaction, or join the one that is open. Never await inside it."""
        if self._after_commit is not None:
            yield
            return
        effects = self._after_commit = list[Callable[[], object]]()
        try:
            yield
            has_written = self._driver.in_transaction
            self._driver.commit()
        except BaseException:
            self._driver.rollback()
            _run_each(reversed(self._on_rollback))
            raise
        finally:
            self._after_commit = None
            self._on_rollback.clear()
        try:
            if has_written and sync is Sync.NOW:
                self._log_sync.now()
            elif has_written and sync is Sync.SOON:
                self._log_sync.start()
        finally:
            _run_each(effects)  # It is committed, whatever the disk says.

    async def synced(self) -> None:
        await self._log_sync.wait()

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Run `effect` after the commit.

        It is for changes in memory, which a rollback could not take back.
        """
        if self._after_commit is None:
            effect()
        else:
            self._after_commit.append(effect)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Run `undo` if the transaction rolls back.

        It is for a change in memory that the rest of the transaction has to see.
        """
        if self._after_commit is not None:
            self._on_rollback.append(undo)

    def run(self, statement: Statement, **values: object) -> CursorResult[Any] | sqlite3.Cursor:
        if self._after_commit is None:
            with self.transaction():
                return self.run(statement, **values)
        if isinstance(statement, Prepared):
            return statement.run(self._driver, self._dialect, values)
        return self._connection.execute(statement, values)

    def insert(self, table: Table, values: Mapping[str, object]) -> int:
        return self.run(_insert(table), **values).lastrowid or 0

    def update(self, table: Table, key: object, **values: object) -> bool:
        """Change the row with this primary key; False if there is none."""
        return bool(self.run(_update(table), _key=key, **values).rowcount)

    def put(self, table: Table, key: object, **values: object) -> None:
        (column,) = table.primary_key
        with self.transaction():
            if not self.update(table, key, **values):
                self.insert(table, {column.name: key, **values})

    def get(self, table: Table, key: object) -> Row | None:
        return self.first(_select(table), _key=key)

    def all(self, query: Statement, **values: object) -> Sequence[Row]:
        if isinstance(query, Prepared):
            return query.rows(self._driver, self._dialect, values)
        return cast(Sequence[Row], self._connection.execute(query, values).mappings().all())

    def first(self, query: Statement, **values: object) -> Row | None:
        if isinstance(query, Prepared):
            return next(iter(self.all(query, **values)), None)
        return cast(Row | None, self._connection.execute(query, values).mappings().first())

    def value(self, query: Statement, **values: object) -> Any:
        row = self.first(query, **values)
        return next(iter(row.values())) if row else None

    def close(self) -> None:
        self._log_sync.close()
        self._connection.close()


def _run_each(effects: Iterable[Callable[[], object]]) -> None:
    """Run every effect. The transaction is over, so one that fails undoes neither it nor others."""
    for effect in effects:
        try:
            effect()
        except Exception:
            log.exception("An effect of a transaction failed")


# Building a statement costs more than running it, so the commonest are built once.
@cache
def _insert(table: Table) -> Prepared:
    return Prepared(table.insert())


@cache
def _update(table: Table) -> Prepared:
    return Prepared(table.update().where(_has_key(table)))


@cache
def _select(table: Table) -> Prepared:
    return Prepared(table.select().where(_has_key(table)))


def _has_key(table: Table) -> ColumnElement[bool]:
    (column,) = table.primary_key
    return column == bindparam("_key")

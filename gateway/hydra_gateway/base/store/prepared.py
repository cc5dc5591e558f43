"""Statements that SQLAlchemy compiles once, and that then go straight to the driver.

Its own way of executing one costs several times what SQLite does, and a turn runs about twenty.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Dialect, Select
from sqlalchemy.sql.compiler import SQLCompiler

Row = Mapping[str, Any]
_Conversion = Callable[[Any], Any] | None


class _Fields(NamedTuple):
    """A statement's parameters or its columns."""

    names: Sequence[str]
    conversions: Sequence[tuple[int, Callable[[Any], Any]]]
    """By position. Most fields need none."""

    @classmethod
    def of(cls, fields: Sequence[tuple[str, _Conversion]]) -> "_Fields":
        conversions = [(at, to) for at, (_, to) in enumerate(fields) if to]
        return cls([name for name, _ in fields], conversions)

    def converted(self, values: Iterable[Any]) -> list[Any]:
        converted = list(values)
        for at, to in self.conversions:
            converted[at] = to(converted[at])
        return converted


class _Compiled(NamedTuple):
    sql: str
    parameters: _Fields
    fixed: dict[str, object]
    """The statement's literals, and the defaults of columns that are given no value."""
    columns: _Fields

    def run(self, driver: sqlite3.Connection, values: Row) -> sqlite3.Cursor:
        given = map({**self.fixed, **values}.__getitem__, self.parameters.names)
        return driver.execute(self.sql, self.parameters.converted(given))


class Prepared:
    """For a statement that is built once. It cannot hold an `IN` of a list."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._by_names: dict[tuple[str, ...], _Compiled] = {}

    def run(self, driver: sqlite3.Connection, dialect: Dialect, values: Row) -> sqlite3.Cursor:
        return self._compiled(dialect, values).run(driver, values)

    def rows(self, driver: sqlite3.Connection, dialect: Dialect, values: Row) -> list[Row]:
        compiled = self._compiled(dialect, values)
        names, rows = compiled.columns.names, compiled.run(driver, values)
        converted = map(compiled.columns.converted, rows) if compiled.columns.conversions else rows
        return [dict(zip(names, row, strict=True)) for row in converted]

    def _compiled(self, dialect: Dialect, values: Row) -> _Compiled:
        if (names := tuple(values)) not in self._by_names:
            self._by_names[names] = _compile(self._statement, dialect, names)
        return self._by_names[names]


def _compile(statement: ClauseElement, dialect: Dialect, names: tuple[str, ...]) -> _Compiled:
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    assert isinstance(compiled, SQLCompiler) and not compiled.post_compile_params
    binds = {name: compiled.binds[name] for name in compiled.positiontup or ()}
    fixed = {name: bind.effective_value for name, bind in binds.items() if not bind.required}
    fixed |= {column.key: column.default.arg for column in compiled.insert_prefetch}  # type: ignore[union-attr]
    parameters = [
        (name, binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        for name in compiled.positiontup or ()
    ]
    selected = statement.selected_columns.items() if isinstance(statement, Select) else ()
    columns = [
        (str(name), each.type.dialect_impl(dialect).result_processor(dialect, None))
        for name, each in selected
    ]
    return _Compiled(compiled.string, _Fields.of(parameters), fixed, _Fields.of(columns))

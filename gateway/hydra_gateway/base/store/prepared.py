"""Statements that SQLAlchemy compiles once, and that then go straight to the driver.

Its own way of executing one costs several times what SQLite does, and a turn runs about twenty.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Dialect, Select
from sqlalchemy.sql.compiler import SQLCompiler

Row = Mapping[str, Any]
_Conversion = Callable[[Any], Any] | None


class _Compiled(NamedTuple):
    sql: str
    parameters: Sequence[tuple[str, _Conversion]]
    fixed: dict[str, object]
    """The statement's literals, and the defaults of columns that are given no value."""
    columns: Sequence[tuple[str, _Conversion]]


class Prepared:
    """For a statement that is built once. It cannot hold an `IN` of a list."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._by_names: dict[tuple[str, ...], _Compiled] = {}

    def run(self, driver: sqlite3.Connection, dialect: Dialect, values: Row) -> sqlite3.Cursor:
        compiled = self._compiled(dialect, values)
        values = {**compiled.fixed, **values}
        given = [to(values[name]) if to else values[name] for name, to in compiled.parameters]
        return driver.execute(compiled.sql, given)

    def rows(self, driver: sqlite3.Connection, dialect: Dialect, values: Row) -> list[Row]:
        columns = self._compiled(dialect, values).columns
        return [
            {name: to(each) if to else each for (name, to), each in zip(columns, row, strict=True)}
            for row in self.run(driver, dialect, values)
        ]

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
    return _Compiled(compiled.string, parameters, fixed, columns)

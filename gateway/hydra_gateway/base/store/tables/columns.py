"""What all the tables are built from."""

from typing import Any

from sqlalchemy import (
    Column,
    Index,
    Integer,
    MetaData,
    Table,
)
from sqlalchemy.types import TypeEngine

metadata = MetaData()


def required(name: str, kind: type[TypeEngine[Any]], default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def numbered(name: str, *items: Column[Any] | Index) -> Table:
    # Ids appear in buttons, so one is never used twice.
    key = Column("id", Integer, primary_key=True)
    return Table(name, metadata, key, *items, sqlite_autoincrement=True)

"""Small named values that outlive a restart."""

from typing import Any

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import facts


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Any:
        row = self._database.get(facts, name)
        return row["value"] if row else None

    def set(self, name: str, value: object) -> None:
        self._database.put(facts, name, value=value)

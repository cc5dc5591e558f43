"""The schema. Times are UTC epochs; senders and conversations are `channel:id`."""

import importlib
import pkgutil

from hydra_gateway.base.store.tables.columns import metadata

__all__ = ["REVISION", "metadata"]

REVISION = "0004"
"""The newest migration. A test holds this, the migrations and the tables together."""

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

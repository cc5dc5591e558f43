"""Commands. Each is one declaration, in any module of this package."""

import importlib
import pkgutil

from hydra_gateway.commands.declaration import COMMANDS

__all__ = ["COMMANDS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

"""Commands. Each is one declaration, in any module of this package."""

from hydra_gateway.commands.declaration import COMMANDS

__all__ = ["COMMANDS"]

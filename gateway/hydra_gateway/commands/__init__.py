"""Commands. Each is one declaration; importing its module is what registers it."""

from hydra_gateway.commands import answering, control, information, membership, routes
from hydra_gateway.commands.declaration import COMMANDS

__all__ = ["COMMANDS", "answering", "control", "information", "membership", "routes"]

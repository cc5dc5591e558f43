"""Wires desktop control."""

from hydra_gateway.desktop.runner import DesktopTasks
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.runner import Runners


def wire(parts: Services) -> None:
    parts.build(DesktopTasks)
    parts[Runners][Route.COMPUTER] = parts[DesktopTasks]

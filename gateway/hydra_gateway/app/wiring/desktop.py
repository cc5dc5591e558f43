"""Wires desktop control."""

from hydra_gateway.base.services import Services
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.desktop.runner import DesktopRunner


def wire(parts: Services) -> None:
    parts.build(DesktopRunner)
    parts[Runners][Route.COMPUTER] = parts[DesktopRunner]

"""Wires desktop control."""

from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.runner import Missing, Runners


def wire(parts: Services) -> None:
    parts[Runners][Route.COMPUTER] = Missing("This Hydra cannot control the desktop.")

"""Wires memory."""

from hydra_gateway.memory.notes import Notes
from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    parts.build(Notes)

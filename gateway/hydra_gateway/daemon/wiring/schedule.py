"""Wires schedule."""

from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    pass

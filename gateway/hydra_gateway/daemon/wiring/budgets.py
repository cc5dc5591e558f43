"""Wires budgets."""

from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    pass

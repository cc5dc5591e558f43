"""Wires scheduled tasks."""

from hydra_gateway.schedule.tasks import Schedules
from hydra_gateway.schedule.zones import Zones
from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    parts.build(Zones, Schedules)

"""Wires the map, the sentinel, the guard and the probes."""

from hydra_gateway.analysis.analyst import Analyst
from hydra_gateway.analysis.workers import Workers
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    parts.build(Workers, Analyst)
    parts[Lifetime].closes(parts[Workers].close)

"""Wires the map, the sentinel, the guard and the probes."""

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.services import Services
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.workers import Workers


def wire(parts: Services) -> None:
    parts.build(Workers, Analyst)
    parts[Lifetime].closes(parts[Workers].close)

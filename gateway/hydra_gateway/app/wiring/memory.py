"""Wires notes, search and forgetting."""

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.services import Services
from hydra_gateway.features.memory.eraser import TurnEraser
from hydra_gateway.features.memory.forget import HistoryDeleter
from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.features.memory.scrubber import DatabaseScrubber
from hydra_gateway.features.memory.search import Search


def wire(parts: Services) -> None:
    parts.build(Notes, Notebook, Search, DatabaseScrubber, TurnEraser, HistoryDeleter)
    parts[Lifetime].runs(parts[HistoryDeleter].run)
    parts[Lifetime].runs(parts[DatabaseScrubber].run)

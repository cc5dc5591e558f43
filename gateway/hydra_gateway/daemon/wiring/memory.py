"""Wires notes, search and forgetting."""

from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.memory.erasing import Erasing
from hydra_gateway.memory.forgetting import Forgetting
from hydra_gateway.memory.notebook import Notebook
from hydra_gateway.memory.notes import Notes
from hydra_gateway.memory.scrubbing import Scrubbing
from hydra_gateway.memory.search import Search
from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    parts.build(Notes, Notebook, Search, Scrubbing, Erasing, Forgetting)
    parts[Lifetime].runs(parts[Forgetting].run)
    parts[Lifetime].runs(parts[Scrubbing].run)

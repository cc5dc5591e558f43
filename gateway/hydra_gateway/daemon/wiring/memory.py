"""Wires notes, search and forgetting."""

from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.memory.forgetting import Forgetting
from hydra_gateway.memory.notes import Notes
from hydra_gateway.memory.scrubbing import Scrubbing
from hydra_gateway.memory.search import Search
from hydra_gateway.services import Services


def wire(parts: Services) -> None:
    parts.build(Notes, Search, Scrubbing, Forgetting)
    parts[Lifetime].runs(parts[Scrubbing].run)

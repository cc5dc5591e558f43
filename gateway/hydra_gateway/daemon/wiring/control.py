"""Wires the socket."""

from functools import partial

from hydra_gateway.control.probing import probe_desktop
from hydra_gateway.control.requests import Handler, Requests
from hydra_gateway.control.server import Server
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings


def wire(parts: Services) -> None:
    parts.build(Requests, Server)
    parts[Requests]["desktop"] = Handler(partial(probe_desktop, parts[Settings]))
    parts[Lifetime].closes(parts[Server].close)
    parts[Lifetime].runs(parts[Server].run)

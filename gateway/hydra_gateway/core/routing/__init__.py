"""Deciding, with no model call, which kind of turn a message needs."""

from hydra_gateway.core.routing.router import route
from hydra_gateway.core.routing.verdict import Route, Verdict

__all__ = ["Route", "Verdict", "route"]

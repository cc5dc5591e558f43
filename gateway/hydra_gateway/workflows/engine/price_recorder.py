"""Noting the strong tier's price while its agent is running anyway, for /stats."""

from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.tools.agents.connection import Connection
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.workflows.engine.model_assignments import ModelAssignment, ModelAssignments
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.stats.prices import Price, keep_strong_price


class PriceRecorder:
    def __init__(self, assignments: ModelAssignments, facts: Facts, settings: Settings) -> None:
        self._strong, self._facts, self._settings = assignments.of(Tier.STRONG), facts, settings
        self._has_asked = False

    async def note(
        self, assignment: ModelAssignment, connection: Connection, session: Session
    ) -> None:
        """Record the price, once a segment. The session must still have the default model."""
        if self._has_asked or assignment.agent is not self._strong.agent or not connection.http_api:
            return
        self._has_asked, model = True, self._strong.model or session.model
        listed = (await connection.http_api.models(session.directory)).get(model)
        if listed and listed.price:
            keep_strong_price(self._facts, self._settings, Price(model, *listed.price))

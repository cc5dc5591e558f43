"""Noting the strong tier's price while its agent is running anyway, for /stats."""

from hydra_gateway.agents.connection import Connection, Session
from hydra_gateway.settings import Settings
from hydra_gateway.store.facts import Facts
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.seating import Seat, Seating
from hydra_gateway.workflows.stats.prices import Price, keep_strong_price


class Pricing:
    def __init__(self, seating: Seating, facts: Facts, settings: Settings) -> None:
        self._strong, self._facts, self._settings = seating.of(Tier.STRONG), facts, settings
        self._has_asked = False

    async def note(self, seat: Seat, connection: Connection, session: Session) -> None:
        """Once a stretch. The session must still have the agent's default model."""
        if self._has_asked or seat.agent is not self._strong.agent or not connection.side_door:
            return
        self._has_asked, model = True, self._strong.model or session.model
        if listed := await connection.side_door.price(session.directory, model):
            keep_strong_price(self._facts, self._settings, Price(model, *listed))

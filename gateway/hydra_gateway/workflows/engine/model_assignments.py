"""Which agent and model serve each tier, and what takes over from one that keeps failing."""

from collections import Counter
from dataclasses import field
from difflib import get_close_matches

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.tools.agents.connection import Connection
from hydra_gateway.tools.agents.model_offers import Offer, offers_of, peers
from hydra_gateway.tools.agents.pool import Agent, Agents
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.stats.figures import Price, keep_strong_price

_FAILURES_TO_OPEN = 2


@frozen
class ModelAssignment:
    agent: Agent
    model: str
    """Empty for the agent's own default."""
    chosen_by: str = field(default="/model", compare=False)

    def __str__(self) -> str:
        return str(Offer(self.agent, self.model))

    async def take(self, connection: Connection, session: Session) -> None:
        if self.model and self.model not in session.models:
            near = get_close_matches(self.model, session.models, 3, 0.4)
            offer = f" It has {', '.join(map(code, near))}." if near else ""
            restart = "" if self.chosen_by.startswith("/") else "restart Hydra, "
            raise TurnError(
                f"{escape(self.agent.name)} has no model {code(self.model)}.{offer} "
                f"Change {code(self.chosen_by)}, {restart}and send /run resume."
            )
        if self.model:
            await connection.set_model(session, self.model)


class ModelAssignments:
    def __init__(self, segment: RunSegment) -> None:
        uses, settings, agents = segment.uses, segment.uses.settings, segment.uses.agents
        self._facts, self._has_price = uses.facts, False
        self._segment, self._settings, self._agents = segment, settings, agents
        self._offers: dict[Agent, list[Offer]] = {}
        chosen = uses.conversations.get(segment.record.conversation)
        default = ModelAssignment(agents.named(chosen.agent), chosen.model or "")
        named = {tier: getattr(settings, f"model_{tier}") for tier in Tier}
        self._assigned = {
            tier: _assignment(name, tier, agents, default.agent) if name else default
            for tier, name in named.items()
        }
        if not named[Tier.SECOND]:
            self.keep_to_one_vendor()
        if not any(named.values()):
            segment.remark = f"No tiers are set, so {escape(str(default))} does every step."
        self._failures = Counter[ModelAssignment]()
        self._reasons: dict[ModelAssignment, str] = {}

    def keep_to_one_vendor(self) -> None:
        self._assigned[Tier.SECOND] = self._assigned[Tier.STANDARD]

    def of(self, tier: Tier) -> ModelAssignment:
        return self._assigned[tier]

    def healthy(self, tier: Tier) -> ModelAssignment | None:
        """The tier's assignment, or another vendor's while its circuit breaker is open."""
        own = self._assigned[tier]
        if self._failures[own] < _FAILURES_TO_OPEN:
            return own
        for other in (Tier.SECOND, Tier.STANDARD, Tier.STRONG, Tier.FAST):
            assignment = self._assigned[other]
            is_another = assignment.agent is not own.agent or Tier.SECOND in (tier, other)
            if is_another and self._failures[assignment] < _FAILURES_TO_OPEN:
                self._segment.tell_once(
                    f"breaker/{self._segment.progress.turn.id}/{own}",
                    f"{self.trouble(own)}\n{escape(str(assignment))} takes over its work.",
                )
                return assignment
        return None

    def worked(self, assignment: ModelAssignment) -> None:
        self._failures[assignment] = 0

    def trouble(self, assignment: ModelAssignment) -> str:
        return escape(f"{assignment} failed twice in a row. ") + self._reasons[assignment]

    def failed(
        self, assignment: ModelAssignment, reason: str = "", *, for_good: bool = False
    ) -> None:
        self._reasons[assignment] = reason
        self._failures[assignment] += _FAILURES_TO_OPEN if for_good else 1

    def assign(self, offer: Offer, *tiers: Tier) -> None:
        model = "" if offer.is_default else offer.model  # A hosted default still needs consent.
        chosen = ModelAssignment(offer.agent, model, f"HYDRA_MODEL_{tiers[0].upper()}")
        self._assigned = self._assigned | dict.fromkeys(tiers, chosen)  # A copy keeps its own.

    async def note_price(
        self, assignment: ModelAssignment, connection: Connection, session: Session
    ) -> None:
        """Keep the strong tier's price for /stats. The session must still have its first model."""
        strong = self.of(Tier.STRONG)
        if not self._has_price and assignment.agent is strong.agent and connection.http_api:
            self._has_price, model = True, strong.model or session.model
            listed = (await connection.http_api.models(session.directory)).get(model)
            if listed and listed.price:
                keep_strong_price(self._facts, self._settings, Price(model, *listed.price))

    async def providers(self) -> dict[Tier, Offer]:
        """Everyone who may be sent a prompt, with each agent's default model named."""
        found = {}
        for tier, each in self._assigned.items():
            offers = (o for o in await self._offers_of(each.agent) if each.model in ("", o.model))
            found[tier] = next(offers, Offer(each.agent, each.model))
        return found

    async def alternatives(self, vendors: int) -> list[Offer]:
        """Peers of the standard model. More agents are started until that many vendors are met."""
        own = (await self.providers())[Tier.STANDARD]
        found = peers(own, await self._offers_of(own.agent))
        for agent in self._agents.offered_to(Role.OWNER):
            if agent is not own.agent and len({each.vendor for each in (own, *found)}) < vendors:
                found += peers(own, (await self._offers_of(agent))[:1])
        return found

    async def _offers_of(self, agent: Agent) -> list[Offer]:
        if agent not in self._offers:
            self._offers[agent] = await offers_of(agent, self._settings)
        return self._offers[agent]


def _assignment(name: str, tier: Tier, agents: Agents, default: Agent) -> ModelAssignment:
    """Parse a tier's setting. Only an agent's name counts before a colon: models have them too."""
    first, _, rest = name.partition(":")
    setting = f"HYDRA_MODEL_{tier.upper()}"
    for agent in agents.known():
        if agent.preset.name == first.strip().lower():
            return ModelAssignment(agent, rest.strip(), setting)
    return ModelAssignment(default, name, setting)

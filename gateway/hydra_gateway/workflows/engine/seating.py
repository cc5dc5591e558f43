"""Which agent and model serve each tier, and what takes over from one that keeps failing."""

from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TYPE_CHECKING

from hydra_channels.quoting import code, escape
from hydra_gateway.agents.events import AgentError
from hydra_gateway.agents.pool import Agent, Agents, empty_folder
from hydra_gateway.settings import Settings
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.runner import TurnError
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.stretch import Stretch

if TYPE_CHECKING:
    from hydra_gateway.agents.connection import Connection, Session

_FAILURES_TO_OPEN = 2


@dataclass(frozen=True)
class Seat:
    agent: Agent
    model: str
    """Empty for the agent's own default."""
    chosen_by: str = field(default="/model", compare=False)

    def __str__(self) -> str:
        return f"{self.agent.name} ({self.model})" if self.model else self.agent.name

    async def take(self, connection: "Connection", session: "Session") -> None:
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


class Seating:
    def __init__(
        self, stretch: Stretch, settings: Settings, agents: Agents, conversations: Conversations
    ) -> None:
        self._stretch, self._settings = stretch, settings
        chosen = conversations.get(stretch.record.conversation)
        default = Seat(agents.named(chosen.agent), chosen.model or "")
        named = {tier: getattr(settings, f"model_{tier}") for tier in Tier}
        self._seats = {
            tier: _seat(name, tier, agents, default.agent) if name else default
            for tier, name in named.items()
        }
        if not named[Tier.SECOND]:
            self.keep_to_one_vendor()
        if not any(named.values()):
            stretch.remark = (
                f"No tiers are set, so every role uses {escape(str(default))} as it is."
            )
        self._failures = Counter[Seat]()
        self._reasons: dict[Seat, str] = {}

    def keep_to_one_vendor(self) -> None:
        self._seats[Tier.SECOND] = self._seats[Tier.STANDARD]

    def of(self, tier: Tier) -> Seat:
        return self._seats[tier]

    def in_working_order(self, tier: Tier) -> Seat | None:
        """The tier's own, unless its breaker is open and another vendor is set up."""
        own = self._seats[tier]
        if self._failures[own] < _FAILURES_TO_OPEN:
            return own
        for other in (Tier.SECOND, Tier.STANDARD, Tier.STRONG, Tier.FAST):
            seat = self._seats[other]
            is_another = seat.agent is not own.agent or Tier.SECOND in (tier, other)
            if is_another and self._failures[seat] < _FAILURES_TO_OPEN:
                self._stretch.tell_once(
                    f"breaker/{self._stretch.progress.turn.id}/{own}",
                    f"{self.trouble(own)}\n{escape(str(seat))} takes over its work.",
                )
                return seat
        return None

    def worked(self, seat: Seat) -> None:
        self._failures[seat] = 0

    def trouble(self, seat: Seat) -> str:
        return f"{escape(str(seat))} failed twice in a row. {self._reasons[seat]}".strip()

    def failed(self, seat: Seat, reason: str = "", *, for_good: bool = False) -> None:
        self._reasons[seat] = reason
        self._failures[seat] += _FAILURES_TO_OPEN if for_good else 1

    async def providers(self) -> dict[Tier, str]:
        """Everyone who may be sent a prompt, with each agent's default model named. Plain text."""
        names = {seat: await self._name(seat) for seat in dict.fromkeys(self._seats.values())}
        return {tier: names[seat] for tier, seat in self._seats.items()}

    async def _name(self, seat: Seat) -> str:
        if seat.model:
            return str(seat)
        try:
            async with (
                seat.agent.lease() as connection,
                connection.passing_session(empty_folder(self._settings)) as session,
            ):
                return str(Seat(seat.agent, session.model))
        except AgentError:
            return str(seat)  # Its first step will say what is wrong.


def _seat(name: str, tier: Tier, agents: Agents, default: Agent) -> Seat:
    """A model's own name may have a colon in it, so only an agent's name counts before one."""
    first, _, rest = name.partition(":")
    setting = f"HYDRA_MODEL_{tier.upper()}"
    for agent in agents.known():
        if agent.preset.name == first.strip().lower():
            return Seat(agent, rest.strip(), setting)
    return Seat(default, name, setting)

"""Keeping the agent started for some hours after a person has coded, across restarts too."""

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import HOUR, Timing
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.tools.agents.pool import Agent, Agents

_LAST_USED = "agent last used"


@frozen
class AgentStandby:
    """Only the agent that was used last is kept, since each holds hundreds of megabytes."""

    settings: Settings
    agents: Agents
    sessions: Sessions
    facts: Facts
    timing: Timing

    def turn_ended(self, before: Turn, after: Turn) -> None:
        """Nobody waits for a scheduled task's first word."""
        is_a_persons = after.route is Route.CODE and after.begun and not after.task_id
        if is_a_persons and (session := self.sessions.get(after.session_id)):
            self.facts.set(_LAST_USED, [session.agent, self.timing.now()])
            self._expect(session.agent, self.timing.now())

    async def resume(self) -> None:
        if last := self.facts.get(_LAST_USED):
            agent = self._expect(*last)
            if self.timing.now() < agent.ready_until:
                agent.start_ahead()

    def _expect(self, name: str | None, used_at: float) -> Agent:
        for each in self.agents.known():
            each.ready_until = 0
        agent = self.agents.named(name)
        agent.ready_until = used_at + self.settings.agent_ready_hours * HOUR
        return agent

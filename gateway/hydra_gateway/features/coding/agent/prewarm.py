"""Starting an agent early, since that takes seconds, when coding work looks likely."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.decisions import Decision
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.runner import Runner
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.workspace.projects import Projects


@frozen
class AgentPrewarmer:
    agents: Agents
    conversations: Conversations
    projects: Projects
    records: TurnRecords

    def expect_work(self, conversation: str, role: Role) -> None:
        """Start the conversation's agent, unless this role's coding would be refused."""
        agent = self.agents.named(self.conversations.get(conversation).agent)
        if not agent.running and role >= Role.MEMBER and agent.preset.serves(role):
            with suppress(TurnError):
                if self.projects.open_to(role):
                    agent.start_ahead()

    def expect_answers(self, decisions: Iterable[Decision]) -> None:
        """Start the agents of the coding turns that answers to these decisions would resume."""
        for decision in decisions:
            turn = self.records.get(decision.turn_id) if decision.turn_id else None
            if turn and turn.route is Route.CODE:
                self.expect_work(turn.conversation, turn.role)

    def continues_coding(self, turn: Turn) -> bool:
        """Whether a turn is likely to be coding, even if its route is not known yet."""
        if turn.route in (None, Route.UNPACK):
            return self.was_coding(turn.conversation)
        return turn.route is Route.CODE

    def was_coding(self, conversation: str) -> bool:
        return self.records.last_route(conversation) is Route.CODE


@frozen
class PrewarmingRunner:
    """Wraps a runner, and starts the agent early for turns that make coding likely."""

    runner: Runner
    predicts_coding: Callable[[Turn], bool]
    prewarmer: AgentPrewarmer

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        if self.predicts_coding(turn):
            self.prewarmer.expect_work(turn.conversation, turn.role)
        return await self.runner.run(turn, progress)

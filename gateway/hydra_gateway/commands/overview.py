"""The status of the whole of Hydra, for /status and `hydra-bot status`."""

from hydra_channels.frozen import frozen
from hydra_gateway.base.health import Health
from hydra_gateway.base.settings import Settings
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import State, TurnRecords
from hydra_gateway.tools.agents.pool import Agent


@frozen
class Overview:
    health: Health
    records: TurnRecords
    decisions: Decisions
    outbox: Outbox
    settings: Settings

    def lines(self, agent: Agent) -> list[str]:
        """The status of the whole of Hydra, in plain text, for an owner."""
        turns = self.records.count_open()
        queued = turns[State.QUEUED] + turns[State.HELD]
        state = agent.problem() or ("running" if agent.running else "starts when needed")
        return [
            *self.health.report(),
            f"Agent: {agent.name}, {state}",
            f"Turns running: {turns[State.RUNNING]}. Replies unsent: {self.outbox.backlog()}",
            f"Turns queued: {queued}. Questions waiting: {self.decisions.count_waiting()}",
            *(problem.message for problem in self.settings.problems),
        ]

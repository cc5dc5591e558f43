"""Commands that only show information: /help and /status."""

from dataclasses import dataclass

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.health import Health
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import (
    AsTask,
    Request,
    command,
)
from hydra_gateway.commands.sandbox import running_jobs
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.agents.pool import Agent, Agents


@dataclass(frozen=True)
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


def _title(turn: Turn) -> str:
    return f"/{name} {turn.text}" if (name := turn.details.command) else turn.text


@command(
    "status", summary="Show what is going on", role=Role.GUEST, everyday=True, as_task=AsTask.ALWAYS
)
def status(
    request: Request,
    records: TurnRecords,
    decisions: Decisions,
    agents: Agents,
    conversations: Conversations,
    sessions: Sessions,
    workplaces: Workplaces,
    sandboxes: Sandboxes,
    overview: Overview,
) -> Reply:
    here = records.open_in(request.conversation)
    lines = [
        turn.labelled(f"{turn.state.capitalize()}: {escape(shorten(_title(turn), 60))}")
        for turn in here
        if turn.state is not State.QUEUED
    ] or ["Nothing is running here."]
    if queued := sum(turn.state is State.QUEUED for turn in here):
        lines.append(f"Queued: {queued}")
    if request.role is Role.OWNER:  # Who may answer them all, and may have a thousand.
        asked = decisions.count_waiting()
    else:
        asked = sum(each.is_for(request.accounts, request.role) for each in decisions.waiting())
    if asked:
        lines.append(f"Questions waiting for you: {asked}")
    session = sessions.current(request.conversation)
    if session and (place := workplaces.of(session)).project.is_open_to(request.role):
        lines.append(f"Project: {place.label}")
    jobs = running_jobs(request, sessions, workplaces, sandboxes)
    lines += jobs.text.splitlines()
    lines.append(f"Your role: {request.role.word}")
    if request.role is Role.OWNER:
        lines.append(f"This conversation: {code(request.address)}")
    if request.role is Role.OWNER and request.is_direct:
        agent = agents.named(conversations.get(request.conversation).agent)
        lines += ("", *map(escape, overview.lines(agent)))
    return Reply("\n".join(lines), jobs.buttons)

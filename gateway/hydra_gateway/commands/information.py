"""Commands that only show information: /help and /status."""

import inspect
from dataclasses import dataclass

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.health import Health
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import (
    COMMANDS,
    AsTask,
    Command,
    Request,
    command,
    commands_for,
)
from hydra_gateway.commands.parser import canonical
from hydra_gateway.commands.sandbox import running_jobs
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.workplaces import Workplaces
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


@command(
    "help",
    "[all|<command>]",
    summary="Show the commands",
    role=Role.GUEST,
    everyday=True,
    aliases=("start",),
    as_task=AsTask.ALWAYS,
)
def show_help(request: Request) -> str:
    allowed = commands_for(request.role)
    topic = canonical(next(iter(request.text.split()), "").removeprefix("!"))
    if topic == "all":
        return "\n".join(map(_line, allowed))
    if (found := COMMANDS.get(topic)) in allowed and found:
        details = " ".join((inspect.getdoc(found.handler) or "").split())
        return f"{code(found.synopsis)}\n{found.summary}. {details}".strip()
    lead = f"There is no command {code(topic)} for you. " if topic else ""
    everyday = "\n".join(_line(each) for each in allowed if each.everyday)
    return (
        f"{lead}Just write, and I pass it to whatever suits it.\n\n{everyday}\n\n"
        "`/help all` lists every command."
    )


def _title(turn: Turn) -> str:
    return f"/{name} {turn.text}" if (name := turn.details.command) else turn.text


def _line(each: Command) -> str:
    return f"/{each.name} {escape(each.usage)}".strip() + f" — {each.summary}"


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
        f"{turn.state.capitalize()}: {escape(shorten(_title(turn), 60))}"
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

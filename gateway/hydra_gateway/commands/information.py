"""/status."""

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import (
    AsTask,
    Request,
    command,
)
from hydra_gateway.commands.overview import Overview
from hydra_gateway.commands.sandbox import running_jobs
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.agents.pool import Agents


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

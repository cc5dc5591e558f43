"""/status."""

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.identity import Role
from hydra_gateway.base.imports import need
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.commands.overview import Overview
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sessions.records import Sessions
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
    overview: Overview,
    parts: CommandParts,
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
    coding = _coding(request, parts) if sessions.exist() else Reply()
    lines += coding.text.splitlines()
    lines.append(f"Your role: {request.role.word}")
    if request.role is Role.OWNER:
        lines.append(f"This conversation: {code(request.address)}")
    if request.role is Role.OWNER and request.is_direct:
        agent = agents.named(conversations.get(request.conversation).agent)
        lines += ("", *map(escape, overview.lines(agent)))
    return Reply("\n".join(lines), coding.buttons)


def _coding(request: Request, parts: CommandParts) -> Reply:
    """Apart, so that /status loads no coding for someone who only chats."""
    need(f"{__package__}.sandbox")
    from hydra_gateway.commands.sandbox import project_and_jobs

    return parts.call(project_and_jobs, request)

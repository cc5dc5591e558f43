"""Commands that move between sessions, and between the phone and the desk."""

import shlex

from hydra_channels.escapes import block, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import AsTask, Request, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.terminal_sessions import TerminalSessions
from hydra_gateway.features.coding.workplaces import Workplaces
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.agents.presets import find_program

_MOST_LISTED = 8


@command("sessions", summary="Go back to an earlier session", role=Role.MEMBER, as_task=AsTask.BARE)
async def list_sessions(
    request: Request,
    progress: Progress,
    sessions: Sessions,
    workplaces: Workplaces,
    agent_choice: AgentChoice,
    agents: Agents,
    terminal_sessions: TerminalSessions,
    turns: TurnRecords,
) -> Reply | str:
    """In a direct message, owners also see those of other conversations, and those begun in a
    terminal in this project."""
    is_owner = request.role is Role.OWNER and request.is_direct
    records = sessions.all() if is_owner else sessions.of(request.conversation)
    places = [p for p in map(workplaces.of, records) if p.project.is_open_to(request.role)]
    match request.words(most=2):
        case ["terminal", agent_session] if is_owner:
            place = await terminal_sessions.adopt(agent_session, progress)
            return f"Going on from the terminal session, in {place.label}."
        case [which]:
            if not (found := next((p for p in places if p.session.id == number(which)), None)):
                return "There is no such session. /sessions lists them."
            request.must_outrank(turns)
            sessions.enter(found.session, request.conversation)
            if not (agent := agents.named(found.session.agent)).problem():
                agent_choice.switch(request.conversation, agent)
            return f"Back in {found.label}: {escape(found.session.title)}"
    places.sort(key=lambda place: place.session.conversation != request.conversation)
    entries = [(str(p.session.id), p.session.title, p.label) for p in places[:_MOST_LISTED]]
    if is_owner:
        elsewhere = (await terminal_sessions.available(progress))[:_MOST_LISTED]
        entries += ((f"terminal {key}", title, "begun in a terminal") for key, title in elsewhere)
    lines = (f"{escape(shorten(title, 60))} ({where})" for _, title, where in entries)
    buttons = (
        Button(shorten(title, 40) or "Untitled", f"/sessions {key}") for key, title, _ in entries
    )
    return Reply("\n".join(lines) or "There are no sessions yet.", tuple(buttons))


@command(
    "terminal",
    summary="Show how to go on with this session at the desk",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def terminal(request: Request, workplaces: Workplaces, agents: Agents, settings: Settings) -> str:
    place = workplaces.current(request.conversation, request.role)
    preset = agents.named(place.session.agent).preset
    line = f"cd {shlex.quote(str(place.directory))}"
    if place.session.agent_session and preset.resume:
        program, *arguments = preset.resume
        if program == preset.name and (found := find_program(preset, settings)):
            program = str(found) if found.name == program else program
        line += f" && {shlex.join((program, *arguments, place.session.agent_session))}"
    caution = (
        ""
        if place.session.trusted
        else "\nThe code there is untrusted, and Hydra's rules do not follow it."
    )
    return block(line, "sh") + caution

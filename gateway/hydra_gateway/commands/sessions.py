"""Commands that move between sessions, and between the phone and the desk."""

import shlex
from dataclasses import replace

from hydra_channels.escapes import block, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.lifecycle.terminal_sessions import TerminalSessions
from hydra_gateway.features.coding.lifecycle.unused_worktrees import keep_worktree
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.agents.presets import find_program

_PAGE = 8


@command(
    "sessions",
    "[<number>|page <number>]",
    summary="Go back to an earlier session",
    role=Role.MEMBER,
    everyday=True,
    as_task=AsTask.BARE,
)
async def list_sessions(
    request: Request,
    progress: Progress,
    sessions: Sessions,
    workplaces: Workplaces,
    agent_choice: AgentChoice,
    agents: Agents,
    terminal_sessions: TerminalSessions,
    turns: TurnRecords,
    facts: Facts,
) -> Reply | str:
    """In a direct message, owners also see those of other conversations, and those begun in a
    terminal in this project."""
    is_owner = request.role is Role.OWNER and request.is_direct
    records = sessions.all() if is_owner else sessions.of(request.conversation)
    places = [p for p in map(workplaces.of, records) if p.project.is_open_to(request.role)]
    listed, page = f"sessions listed in {request.conversation}", 1
    match request.words(most=2):
        case ["terminal", agent_session] if is_owner:
            place = await terminal_sessions.adopt(agent_session, progress)
            return f"Continuing your terminal session in {place.label}."
        case [word, which] if word.lower() == "page":
            page = max(1, number(which))
        case [which]:
            found = next((p for p in places if p.session.id == number(which)), None)
            if not found or not (request.pressed or found.session.id in (facts.get(listed) or ())):
                return "No session with that number was listed. /sessions lists them."
            request.must_outrank(turns)
            sessions.enter(found.session, request.conversation)
            progress.note(details=replace(progress.turn.details, session=found.session.id))
            if not (agent := agents.named(found.session.agent)).problem():
                agent_choice.switch(request.conversation, agent)
            return f"Back in {found.label}: {escape(found.session.title)}"
        case [_, _]:
            raise UsageError
    current = sessions.current(request.conversation)
    places.sort(
        key=lambda p: (p.session != current, p.session.conversation != request.conversation)
    )
    shown = [place.session for place in places[(page - 1) * _PAGE : page * _PAGE]]
    facts.set(listed, [each.id for each in shown])
    lines = [
        f"\\#{each.id} {escape(each.name)}{' (current)' * (each == current)}: "
        f"{escape(shorten(each.title, 60))}"
        for each in shown
    ]
    buttons = [Button(shorten(each.title, 40), f"/sessions {each.id}") for each in shown]
    if is_owner and page == 1:
        for key, title in (await terminal_sessions.available(progress))[:_PAGE]:
            lines.append(f"{escape(shorten(title, 60))} (begun in a terminal)")
            buttons.append(Button(shorten(title, 40) or "Untitled", f"/sessions terminal {key}"))
    if len(places) > page * _PAGE:
        buttons.append(Button("Older", f"/sessions page {page + 1}"))
    nothing = "There are no sessions yet." if page == 1 else "There are no more sessions."
    return Reply("\n".join(lines) or nothing, tuple(buttons))


@command(
    "terminal",
    summary="Show how to continue this session in a terminal",
    role=Role.OWNER,
    reads_files=True,
    as_task=AsTask.ALWAYS,
)
async def terminal(
    progress: Progress, workplaces: Workplaces, agents: Agents, settings: Settings
) -> str:
    place = workplaces.of_command(progress, labelled=False)
    keep_worktree(place)
    await own_packages(place)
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
        else "\nThe code there is untrusted, and Hydra's sandbox and approvals do not apply in "
        "your terminal."
    )
    return block(line, "sh") + caution

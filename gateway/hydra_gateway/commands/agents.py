"""Commands for the coding agent: which one, its model, its own commands, plans and its shell."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import COMMANDS, AsTask, Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.agent.commands import COMPACT, AgentCommands, of_project, offered
from hydra_gateway.features.coding.lifecycle.session_picker import MOST_BUTTONS, SessionPicker
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.pool import Agents, empty_folder
from hydra_gateway.tools.agents.project_config import AgentCommand, ProjectConfig
from hydra_gateway.tools.agents.relay import explained


@command(
    "agent",
    "[<name>]",
    summary="List or switch coding agents",
    role=Role.MEMBER,
    as_task=AsTask.BARE,
)
def agent(
    request: Request,
    agents: Agents,
    agent_choice: AgentChoice,
    conversations: Conversations,
    records: TurnRecords,
) -> Reply | str:
    """The next one keeps the worktree, and is told all that was asked so far."""
    offered, name = agents.offered_to(request.role), " ".join(request.words(most=3)).lower()
    if not name:
        current = agents.named(conversations.get(request.conversation).agent)
        lines = [
            escape(each.problem() or each.name) + " (in use here)" * (each is current)
            for each in agents.known()
            if each.preset.serves(request.role)
        ]
        buttons = (Button(each.name, f"/agent {each.preset.name}") for each in offered)
        return Reply("\n".join(lines), tuple(buttons))
    chosen = next((a for a in agents.known() if name in (a.preset.name, a.name.lower())), None)
    if not chosen:
        return f"There is no agent {code(name)}. /agent lists them."
    if not chosen.preset.serves(request.role):
        return f"{escape(chosen.name)} is available only to owners."
    if problem := chosen.problem():
        return escape(problem)
    request.must_outrank(records)
    agent_choice.switch(request.conversation, chosen)
    return f"{escape(chosen.name)} takes the next coding turn here."


@command(
    "model",
    "[<name>|effort <level>]",
    summary="List or switch the agent's model and effort",
    role=Role.OWNER,
    as_task=AsTask.BARE,
)
async def model(
    request: Request,
    progress: Progress,
    agent_choice: AgentChoice,
    conversations: Conversations,
    settings: Settings,
    redactor: Redactor,
) -> Reply | str:
    """Part of a name narrows the list."""
    chosen, name = agent_choice.agent_for(progress.turn), " ".join(request.words(most=3))
    try:
        async with (
            chosen.lease() as link,
            link.temporary_session(empty_folder(settings)) as session,
        ):
            models, default = session.models, session.model
            if (picked := conversations.get(request.conversation).model) in models and picked:
                await link.set_model(session, picked)
    except AgentError as error:
        return explained(error, redactor)
    asks_effort, level = request.leading(["effort"])
    if asks_effort or name.lower() in session.efforts:
        return _choose_effort(request, agent_choice, session.efforts, level.lower())
    if not models:
        return f"{escape(chosen.name)} offers no choice of model here. Set it in its own settings."
    fitting = [each for each in models if name.lower() == each.lower()]
    fitting = fitting or [each for each in models if name.lower() in each.lower()]
    if name and len(fitting) == 1:
        conversations.change(request.conversation, model=fitting[0])
        return f"{escape(chosen.name)} uses {code(fitting[0])} here from the next turn."
    if not fitting:
        return f"{escape(chosen.name)} has no model {code(name)}. /model lists them."
    shown, current = (
        fitting[:MOST_BUTTONS],
        conversations.get(request.conversation).model or default,
    )
    lines = [f"In use: {code(current)}", *map(code, shown)]
    if len(fitting) > len(shown):
        lines.append(f"And {len(fitting) - len(shown)} more. Narrow it: `/model <part of a name>`")
    buttons = [Button(shorten(each, 60), f"/model {each}") for each in shown]
    if session.efforts and not name:
        lines[0] += (
            f", with effort {code(agent_choice.effort(request.conversation) or session.effort)}"
        )
        buttons.append(Button("Effort…", "/model effort"))
    return Reply("\n".join(lines), tuple(each for each in buttons if each.fits))


def _choose_effort(
    request: Request, agent_choice: AgentChoice, levels: Sequence[str], level: str
) -> Reply | str:
    if not levels:
        return "The model in use has no levels of effort. /model lists the other models."
    if level not in levels:
        buttons = (Button(each, f"/model effort {each}") for each in levels)
        return Reply("How hard should the model think?", tuple(buttons))
    agent_choice.set_effort(request.conversation, level)
    return f"The effort here is {code(level)} from the next turn."


@command(
    "plan",
    "<task>",
    summary="Have the agent plan a task, and change nothing",
    role=Role.MEMBER,
    as_task=AsTask.ALWAYS,
)
def plan(request: Request, turns: Turns) -> None:
    """[Go] starts the work. Adding "plan first" to a task does the same."""
    turn = request.as_turn(Route.CODE)
    turns.submit(replace(turn, details=replace(turn.details, plan=True)))


@command(
    "compact", summary="Have the agent summarise its session, to free up context", role=Role.MEMBER
)
def compact(request: Request, workplaces: Workplaces, records: TurnRecords, turns: Turns) -> None:
    workplaces.current(
        request.conversation, request.role, replied=request.chosen_session, needs_files=False
    )
    request.must_outrank(records)
    turns.submit(replace(request, text=f"/{COMPACT} {request.text}".strip()).as_turn(Route.CODE))


@command("commands", summary="List the project's and the agent's own commands", role=Role.MEMBER)
async def commands(
    request: Request,
    progress: Progress,
    agent_choice: AgentChoice,
    agent_commands: AgentCommands,
    session_picker: SessionPicker,
    settings: Settings,
    redactor: Redactor,
) -> str:
    """Each works by its name, or after /code where Hydra has the same name."""
    project = await session_picker.project(progress)
    groups = {project.name: await asyncio.to_thread(of_project, ProjectConfig.of(project))}
    if request.role is Role.OWNER:
        chosen = agent_choice.agent_for(progress.turn)
        try:
            async with (
                chosen.lease() as link,
                link.temporary_session(empty_folder(settings)) as session,
            ):
                groups[chosen.name] = offered(await link.commands(session))
        except AgentError as error:
            return explained(error, redactor)
        agent_commands.remember(chosen, groups[chosen.name])

    def line(name: str, about: AgentCommand) -> str:
        typed = f"/code /{name}" if name in COMMANDS and name != COMPACT else f"/{name}"
        return " — ".join(filter(None, (code(typed), escape(shorten(about.description, 80)))))

    lists = (
        "\n".join((f"**{escape(whose)}**", *(line(*each) for each in sorted(its.items()))))
        for whose, its in groups.items()
        if its
    )
    return "\n\n".join(lists) or "There are none. A project keeps them in `.opencode/commands`."


@command(
    "shell",
    "[<task>]",
    summary="Ask an owner to allow the shell for one turn",
    role=Role.MEMBER,
    as_task=AsTask.ALWAYS,
)
def shell(request: Request, workplaces: Workplaces, records: TurnRecords, turns: Turns) -> None:
    """With no task, the agent continues your last one."""
    if not request.text.strip():
        place = workplaces.current(
            request.conversation, request.role, replied=request.chosen_session, needs_files=False
        )
        own = [
            turn for turn in records.of_session(place.session.id) if turn.sender == request.sender
        ]
        request = replace(request, text=own[-1].text if own else "")
    turn = request.as_turn(Route.CODE)
    turns.submit(replace(turn, details=replace(turn.details, shell=True)))

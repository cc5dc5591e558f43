"""Commands that add a project, and accept what Hydra proposes for it."""

import asyncio
from dataclasses import replace

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.commands.projects import bound_project, named_project
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.projects.clones import ProjectClones
from hydra_gateway.features.coding.projects.proposals import ProjectProposals
from hydra_gateway.features.coding.results.cards import with_next_steps
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.workspace.projects import Projects


@command(
    "setup",
    "[<project>]",
    summary="Propose a project's setup, check and preview",
    role=Role.OWNER,
    widens_access=lambda words: len(words) > 1,
)
async def setup(
    request: Request,
    progress: Progress,
    projects: Projects,
    conversations: Conversations,
    proposals: ProjectProposals,
    sessions: Sessions,
    workplaces: Workplaces,
    workplace_setup: WorkplaceSetup,
    check_runner: CheckRunner,
) -> Reply | str:
    """Nothing changes until you accept the card. The setup and the check then run in the current
    session, once its turn has ended."""
    name, mark = [*request.words(most=2), "", ""][:2]
    project = (
        named_project(name, projects.open_to(request.role))
        if name
        else bound_project(request, projects, conversations)
    )
    if not mark:
        return await proposals.card(project) or (
            f"I have nothing more to propose for {escape(project.name)}. "
            "`/project setup <command>` and `/check <command>` set your own."
        )
    if not (proposal := proposals.shown(project, mark)):
        raise TurnError("The project has changed since that card. Send /setup for a new proposal.")
    proposals.accept(project, proposal)
    saved = f"Saved for {escape(project.name)}. It applies to every new session."
    session = sessions.get(request.chosen_session) or sessions.current(request.conversation)
    if not session or session.project != str(project.path):
        return saved
    if (worktree := workplaces.of(session).worktree) and not worktree.exists:
        return saved
    async with workplaces.after_turn(progress, session.id) as place:
        await workplace_setup.catch_up(place, progress, run_setup=bool(proposal.setup))
        if not place.project.check or not (proposal.check or proposal.setup):
            return saved
        if await check_runner.needs_a_tap(place, request.role):
            return f"{saved} This session's code is untrusted, so the check waits for /verify."
        now = await asyncio.to_thread(place.worktree.snapshot) if place.worktree else None
        result = await check_runner.run(place, now, progress)
        return await with_next_steps(replace(result, text=f"{saved}\n{result.text}"), place)


@command("clone", "<address>", summary="Clone a repository as a new project", role=Role.OWNER)
async def clone(
    request: Request, progress: Progress, clones: ProjectClones, conversations: Conversations
) -> str:
    """`/project clone` is the same. The conversation then works on it."""
    progress.status("Cloning…")
    project, is_new = await clones.clone(*request.words(1))
    conversations.change(request.conversation, project=str(project.path), session_id=None)
    where = (
        f"{'Cloned into' if is_new else 'You already have a clone of that in'} "
        f"{code(str(project.path))}."
    )
    return f"{where} This conversation works on {escape(project.name)}."

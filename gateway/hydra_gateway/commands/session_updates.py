"""Commands that bring newer work into a session."""

from dataclasses import replace

from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.lifecycle.session_updates import SessionUpdates, Update
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace.git import readable


@command("sync", summary="Bring the base branch into the work", role=Role.OWNER)
async def sync(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    updates: SessionUpdates,
    turns: Turns,
) -> str:
    """It fetches first. If there are conflicts, it changes nothing until you have the agent
    resolve them."""
    async with workplaces.between_turns(progress, *request.numbers(1)) as place:
        return _resolved_by_agent(await updates.sync(place, progress), request, place, turns)


@command(
    "copy", summary="Copy your uncommitted work into the session", role=Role.OWNER, reads_files=True
)
async def copy(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    updates: SessionUpdates,
    turns: Turns,
) -> Reply | str:
    """It waits for the agent's turn to end. Your checkout stays as it is."""
    async with workplaces.after_turn(progress, *request.numbers(1)) as place:
        update = await updates.copy_uncommitted(place, progress)
        if update.conflicts:
            return _resolved_by_agent(update, request, place, turns)
        return Reply(update.text, (Button("Go on with it", "/code Go on, with those files."),))


def _resolved_by_agent(update: Update, request: Request, place: Workplace, turns: Turns) -> str:
    if not update.conflicts:
        return update.text
    task = (
        f"Newer work has come in, with conflicts in: {', '.join(map(readable, update.conflicts))}. "
        "Edit those files to keep what both sides meant, and remove every conflict marker."
    )
    turn = replace(request, text=task).as_turn(Route.CODE)
    turns.submit(replace(turn, session_id=place.session.id))
    return f"{update.text}\nThe agent is resolving the conflicts."

"""Commands that take finished work out of its worktree."""

from dataclasses import replace

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.features.coding.ship.merger import Merger
from hydra_gateway.tools.workspace.git import readable


@command("merge", summary="Merge the work into your checkout", role=Role.OWNER, everyday=True)
async def merge(
    request: Request, progress: Progress, workplaces: Workplaces, merger: Merger, turns: Turns
) -> str:
    """It commits what is uncommitted, and refuses if the merge would overwrite local work."""
    async with workplaces.between_turns(progress, *(numbers := request.numbers(2))) as place:
        result = await merger.merge(place, progress, *numbers[1:])
        if isinstance(result, str):
            return result
        task = (
            f"{result.target} has been merged into this branch, with conflicts in: "
            f"{', '.join(map(readable, result.files))}. Edit those files to keep what both sides "
            "meant, and remove every conflict marker."
        )
        turn = replace(request, text=task).as_turn(Route.CODE)
        turns.submit(replace(turn, session_id=place.session.id))
        return "The agent is resolving them. When it has finished, /merge again."

"""The command that sends a task to the desktop."""

from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.routing import Route
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.runner import ROLE_NEEDED


@command(
    "computer",
    "<task>",
    summary="Send a task to the desktop",
    role=ROLE_NEEDED[Route.COMPUTER],
    as_task=AsTask.ALWAYS,
)
def computer(request: Request, turns: Turns) -> None:
    turns.submit(request.as_turn(Route.COMPUTER))

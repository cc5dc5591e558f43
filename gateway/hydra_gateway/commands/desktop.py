"""The command that sends a task to the desktop."""

from dataclasses import replace

from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.desktop.consent import COMMANDED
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
    """`screenshot`, `front app`, `running apps`, `open <app>`, `quit <app>` and `self-test` need
    no model. A step that deletes, sends, buys or types into a terminal asks first.
    """
    turn = request.as_turn(Route.COMPUTER)
    turns.submit(replace(turn, details={**turn.details, COMMANDED: True}))

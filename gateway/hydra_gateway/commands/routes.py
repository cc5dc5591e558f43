"""Commands that force a route."""

from dataclasses import replace

from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.runner import ROUTES


@command(
    "fast",
    "<message>",
    summary="Ask the chat model, at once",
    role=ROUTES[Route.CHAT].role,
    as_task=AsTask.ALWAYS,
)
def fast(request: Request, turns: Turns) -> None:
    """It answers while other work runs, and does not change where your next message goes."""
    turns.submit(request.as_turn(Route.CHAT, aside=True))


@command(
    "code",
    "<task>",
    summary="Give the coding agent a task",
    role=ROUTES[Route.CODE].role,
    everyday=True,
    as_task=AsTask.ALWAYS,
)
def code(request: Request, turns: Turns) -> None:
    turns.submit(request.as_turn(Route.CODE))


@command(
    "computer",
    "<task>",
    summary="Send a task to the desktop",
    role=ROUTES[Route.COMPUTER].role,
    as_task=AsTask.ALWAYS,
)
def computer(request: Request, turns: Turns) -> None:
    """`screenshot`, `front app`, `running apps`, `open <app>`, `quit <app>` and `self-test` need
    no model. A step that deletes, sends, buys or types into a terminal asks first.
    """
    turn = request.as_turn(Route.COMPUTER)
    turns.submit(replace(turn, details=replace(turn.details, commanded=True)))

"""Commands that force a route."""

from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.routing import Route
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.runner import ROLE_NEEDED


@command(
    "fast",
    "<message>",
    summary="Ask the chat model, at once",
    role=ROLE_NEEDED[Route.CHAT],
    everyday=True,
    as_task=AsTask.ALWAYS,
)
def fast(request: Request, turns: Turns) -> None:
    """It answers beside whatever is running, and does not change where your next message goes."""
    turns.submit(request.as_turn(Route.CHAT, aside=True))


@command(
    "code",
    "<task>",
    summary="Give the coding agent a task",
    role=ROLE_NEEDED[Route.CODE],
    everyday=True,
    as_task=AsTask.ALWAYS,
)
def code(request: Request, turns: Turns) -> None:
    turns.submit(request.as_turn(Route.CODE))

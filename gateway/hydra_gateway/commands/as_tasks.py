"""A task's prompt as a message, and which commands it may be."""

from collections.abc import Callable
from typing import Any

from hydra_channels.quoting import code
from hydra_gateway.access.links import Links
from hydra_gateway.commands.declaration import COMMANDS, Answer, Request
from hydra_gateway.commands.parsing import Invocation, Mistyped, parse
from hydra_gateway.identity import Role, place_of
from hydra_gateway.schedule.tasks import Task
from hydra_gateway.turns.runner import TurnError

_NEVER = {
    "it answers a question that waits for a person": "ok no revise",
    "it changes who has access": (
        "approve revoke enable disable link unlink handoff copilot-login copilot-logout"
    ),
    "it would disturb whatever is going on here by then": "stop steer new quiet verbose forget",
    "it would change whichever session is current by then": "merge pr rollback redo repair",
    "tasks do not manage tasks": "schedule unschedule task",
}
_ONLY_TO_LOOK = "agent model project check permissions queue sessions memory budget timezone"


def check_as_task(request: Request) -> None:
    """Raises unless this person could send this here, and it makes sense with nobody watching."""
    match parse(request.text, COMMANDS):
        case Mistyped(name, meant):
            hint = f"Did you mean /{meant}?" if meant else "/help lists the commands."
            raise TurnError(f"There is no command {code('/' + name)}. {hint}")
        case Invocation(name, arguments):
            command = COMMANDS[name]
            for reason, names in _NEVER.items():
                if command.name in names.split():
                    raise TurnError(f"/{name} cannot be a task: {reason}.")
            if arguments and command.name in _ONLY_TO_LOOK.split():
                raise TurnError(f"As a task, /{name} can only show things. Put nothing after it.")
            if refusal := command.refusal(request):
                raise TurnError(refusal)
            if not arguments and (command.usage.startswith("<") or command.name == "shell"):
                raise command.misuse


def send_as_author(
    handle: Callable[[Request], Answer],
    links: Links,
    task: Task,
    role: Role,
    sent_at: float,
    details: dict[str, Any],
) -> Answer:
    request = Request(
        task.address if place_of(task.address) else links.home(task.sender),
        task.address,
        task.sender,
        role,
        task.prompt,
        sent_at,
        vouched=task.vouched,
        marks={"task_id": task.id, "aside": True, "details": details},
        accounts=sorted(links.accounts(task.sender)),
    )
    check_as_task(request)
    return handle(request)

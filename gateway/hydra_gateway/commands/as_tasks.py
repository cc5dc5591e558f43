"""Sending a scheduled task's prompt as a message, and which commands that may be."""

from collections.abc import Callable
from dataclasses import replace

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.commands.declaration import COMMANDS, Answer, AsTask, Request
from hydra_gateway.commands.parser import Invocation, Mistyped, parse
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.features.schedule.tasks import Task


def check_as_task(request: Request) -> None:
    """Raises unless this person could send this here, and it makes sense with nobody watching."""
    match parse(request.text, COMMANDS):
        case Mistyped() as mistyped:
            raise TurnError(mistyped.advice)
        case Invocation(name, arguments):
            command = COMMANDS[name]
            if command.as_task is AsTask.NEVER:
                raise TurnError(f"/{name} cannot be a task: it needs you there when it runs.")
            if arguments and command.as_task is AsTask.BARE:
                raise TurnError(
                    f"As a task, /{name} can only show things. Schedule it with no arguments."
                )
            if refusal := command.refusal(request):
                raise TurnError(refusal)
            if not arguments and (command.usage.startswith("<") or command.name == "shell"):
                raise command.misuse


def check_prompt(links: Links, task: Task, role: Role) -> None:
    check_as_task(_from_author(links, task, role, task.times.first_at))


def send_as_author(
    handle: Callable[[Request], Answer],
    links: Links,
    task: Task,
    role: Role,
    sent_at: float,
    details: TurnDetails,
) -> Answer:
    request = replace(_from_author(links, task, role, sent_at), details=details)
    check_as_task(request)
    return handle(request)


def _from_author(links: Links, task: Task, role: Role, sent_at: float) -> Request:
    return Request(
        task.address if place_of(task.address) else links.home(task.sender),
        task.address,
        task.sender,
        role,
        task.prompt,
        sent_at,
        vouched=task.vouched,
        task_id=task.id,
        accounts=sorted(links.accounts(task.sender)),
    )

"""Commands that look at a session's work."""

import asyncio
from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import block, code, escape
from hydra_channels.protocol import File
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.agent.permission_request import inside
from hydra_gateway.features.coding.agent.second_opinion import SecondOpinion
from hydra_gateway.features.coding.results.cards import with_next_steps
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.sessions.secret_files import holds_secrets
from hydra_gateway.features.coding.sessions.workplaces import Workplaces

_PICTURES = (".png", ".jpg", ".jpeg")


@command(
    "get",
    "<path>",
    summary="Send a file from the worktree",
    reads_files=True,
    role=Role.MEMBER,
    as_task=AsTask.ALWAYS,
)
async def get(
    request: Request, progress: Progress, workplaces: Workplaces, outbox: Outbox
) -> Reply | str:
    if not (name := request.text.strip().strip("\"'“”‘’`")) or "\0" in name:
        raise UsageError
    place = workplaces.of_command(progress)
    most = outbox.limits(request.address).upload_bytes
    try:
        relative = inside(name, place.directory)
        if relative is None or ".git" in (part.lower() for part in relative.parts):
            return f"{code(name)} is outside the worktree."
        if holds_secrets(relative) and request.role < Role.OWNER:
            return f"{code(name)} may hold secrets, so only an owner can fetch it."
        if not (file := place.directory / relative).is_file():
            return f"There is no file {code(name)} in the worktree."
        if not 0 < (size := file.stat().st_size) <= most:
            return f"{code(name)} is " + (
                f"over the limit of {most // 2**20} MB." if size else "empty."
            )
        data = await asyncio.to_thread(file.read_bytes)
    except (OSError, RuntimeError):
        return f"{code(name)} cannot be read."
    return Reply(file=File(file.name, data, Path(name).suffix.lower() in _PICTURES))


@command(
    "verify",
    summary="Run the project's check now",
    role=Role.MEMBER,
    as_task=AsTask.ALWAYS,
    reads_files=True,
)
async def verify(
    request: Request, progress: Progress, workplaces: Workplaces, check_runner: CheckRunner
) -> Reply | str:
    """It runs in the sandbox. Where there is none, a member's request goes to an owner."""
    async with workplaces.between_turns(progress, *request.numbers(2)) as place:
        if not (line := place.project.check):
            return "No check is set. An owner sets one with `/check <command>`."
        now = await asyncio.to_thread(place.worktree.snapshot) if place.worktree else None
        if request.role < Role.OWNER and await check_runner.needs_a_tap(place, request.role):
            text = f"Run the check in {place.label}? Its code is untrusted.\n{block(line, 'sh')}"
            options = (Option("yes", "Run check"), Option(NO, "Deny"))
            await progress.confirm(
                Question("check", text, options, f"{line} {now}"), "An owner said no."
            )
        progress.begin()
        return await with_next_steps(await check_runner.run(place, now, progress), place)


@command("repair", summary="Have the agent fix the failed check", role=Role.MEMBER)
def repair(request: Request, workplaces: Workplaces, turns: Turns) -> str | None:
    place = workplaces.current(
        request.conversation, request.role, *request.numbers(1), replied=request.chosen_session
    )
    if not place.session.failure:
        return "The last check did not fail."
    task = replace(request, text="Fix the failing check. Do not weaken it to make it pass.")
    turns.submit(
        replace(task.as_turn(Route.CODE), quoted=place.session.failure, session_id=place.session.id)
    )
    return None


@command(
    "second",
    "<question>",
    summary="Ask another agent what it thinks of the work",
    role=Role.MEMBER,
    as_task=AsTask.ALWAYS,
    calls_a_model=True,
    reads_files=True,
)
async def second(
    request: Request, progress: Progress, workplaces: Workplaces, opinion: SecondOpinion
) -> str:
    """It reads a copy of the worktree, and can change nothing."""
    place = workplaces.of_command(progress)
    who = await opinion.give(place, request.text.strip() or "Is this change right?", progress)
    return f"That was the opinion of {escape(who)}. {escape(progress.price)}".strip()

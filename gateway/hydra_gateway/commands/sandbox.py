"""The command that shows a project's sandbox, and lets an owner open it further."""

import asyncio
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.commands.projects import bound_project
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.sandbox.obstacles import refusal_to_open
from hydra_gateway.features.coding.sandbox.policy import user_home
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.rules import (
    EVERYWHERE,
    HOST,
    LOCAL_PORT,
    PRIVATE_HOST,
    READABLE,
    SANDBOX_OFF,
    WRITABLE,
    PermissionRules,
    RuleScope,
    rules_home,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.sandbox.addresses import own_addresses, parse_destination
from hydra_gateway.tools.workspace.projects import Project, Projects

_KINDS = {"read": READABLE, "write": WRITABLE, "port": LOCAL_PORT, "host": HOST}
_LISTED = {
    "May also read": READABLE,
    "May also write": WRITABLE,
    "Local ports": LOCAL_PORT,
    "Hosts": HOST,
    "Private hosts": PRIVATE_HOST,
}
_QUOTES = "\"'“”‘’`<> "
_MOST_JOBS_SHOWN = 8


@command(
    "sandbox",
    "[read <path>|write <path>|port <number>|host <name>|off|on]",
    summary="Show the sandbox, or open it further",
    role=Role.MEMBER,
    as_task=AsTask.BARE,
    widens_access=lambda words: words[:1] not in ([], ["on"], ["stop"]),
    for_owners=lambda words: words[:1] not in ([], ["stop"]),
)
async def sandbox(
    request: Request,
    progress: Progress,
    settings: Settings,
    sandboxes: Sandboxes,
    rules: PermissionRules,
    projects: Projects,
    conversations: Conversations,
    sessions: Sessions,
    workplaces: Workplaces,
    check_runner: CheckRunner,
) -> Reply | str:
    """An owner's change holds for this project's trusted code, and /permissions takes it back.
    With the sandbox off, every command asks first."""
    action, rest = request.leading((*_KINDS, "off", "on", "stop", "mend", "check"))
    given = replace(request, text=rest)
    if action == "stop":
        session_id, pid = map(number, given.words(2))
        place = workplaces.current(request.conversation, request.role, session_id)
        if request.role < Role.OWNER and place.session.trusted:
            return "That was started for an owner, so only an owner can stop it."
        running = sandboxes.running(session_id)
        return "Stopped." if running and running.stop_job(pid) else "That has already ended."
    if action in ("mend", "check"):
        return await _check_again(action, given, progress, workplaces, check_runner, rules)
    if bool(rest) != (action in _KINDS):
        raise UsageError
    project = bound_project(request, projects, conversations)
    scope = partial(RuleScope, str(project.path), Role.OWNER)
    if action == "on":
        rules.clear(str(project.path), SANDBOX_OFF)
    elif action == "off":
        rules.add(scope(SANDBOX_OFF), ["every command asks"], request.sender)
        for session in sessions.all():
            if session.project == str(project.path):
                await sandboxes.end(session.id)
    elif action:
        kind, subject = (
            _host(rest) if action == "host" else (_KINDS[action], _subject(action, rest, settings))
        )
        rules.add(scope(kind), [subject], request.sender)
    lines = await _state(project, request, settings, sandboxes, rules)
    jobs = running_jobs(request, sessions, workplaces, sandboxes)
    return Reply("\n".join((*lines, jobs.text)).strip(), jobs.buttons)


def project_and_jobs(
    request: Request, sessions: Sessions, workplaces: Workplaces, sandboxes: Sandboxes
) -> Reply:
    """For /status."""
    jobs = running_jobs(request, sessions, workplaces, sandboxes)
    session = sessions.current(request.conversation)
    if session and (place := workplaces.of(session)).project.is_open_to(request.role):
        return Reply(f"Project: {place.label}\n{jobs.text}", jobs.buttons)
    return jobs


def running_jobs(
    request: Request, sessions: Sessions, workplaces: Workplaces, sandboxes: Sandboxes
) -> Reply:
    """What commands have left running in this conversation's sessions, each with its button."""
    jobs = [
        (session, job)
        for session in filter(None, map(sessions.get, sandboxes.session_ids()))
        if session.conversation == request.conversation
        and workplaces.of(session).project.is_open_to(request.role)
        for job in sandboxes.jobs(session.id)
    ][:_MOST_JOBS_SHOWN]
    lines = (f"In the background: {code(shorten(job.command, 70))} ({job.pid})" for _, job in jobs)
    stops = (Button(f"Stop {job.pid}", f"/sandbox stop {each.id} {job.pid}") for each, job in jobs)
    return Reply("\n".join(lines), tuple(stops))


async def _state(
    project: Project,
    request: Request,
    settings: Settings,
    sandboxes: Sandboxes,
    rules: PermissionRules,
) -> list[str]:
    name = escape(project.name)
    if not sandboxes.is_wanted(project):
        how = "`/sandbox on` turns it on." if settings.sandbox else "HYDRA_SANDBOX says so."
        return [f"The sandbox is off in {name}, so every command asks first. {how}"]
    if fault := await sandboxes.fault():
        return [f"There is no sandbox here, so every command asks first. {escape(str(fault))}"]
    lines = [
        f"The sandbox is on in {name} ({sandboxes.backend.name}). Commands write only the "
        "worktree, a temporary folder and the project's caches. A new host asks first."
    ]
    for label, kind in _LISTED.items() if request.role is Role.OWNER else ():
        if subjects := rules.subjects(str(project.path), kind) + rules.subjects(EVERYWHERE, kind):
            lines.append(f"{label}: {', '.join(map(code, subjects))}")
    return lines


async def _check_again(
    action: str,
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    check_runner: CheckRunner,
    rules: PermissionRules,
) -> Reply | str:
    """The buttons on the card of a check that the sandbox kept back."""
    session_id, *marks = map(number, request.words(1, 2))
    seen = marks[0] if marks and action == "check" else None
    async with workplaces.between_turns(progress, session_id, seen) as place:
        if action == "mend":
            if not (marks and (obstacles := check_runner.obstacles(place, marks[0]))):
                return "A later check has run since that card. Use its buttons, or /verify."
            for kind, subject in obstacles:
                rules.add(
                    RuleScope(rules_home(place.session), Role.OWNER, kind),
                    [subject],
                    request.sender,
                )
        if not place.project.check:
            return "No check is set."
        now = await asyncio.to_thread(place.worktree.snapshot) if place.worktree else None
        progress.begin()
        return await check_runner.run(place, now, progress, unconfined=action == "check")


def _host(typed: str) -> tuple[str, str]:
    """The kind of rule and its subject, spelled as the proxy will."""
    authority = re.sub(r"(?i)^https?://", "", typed.strip(_QUOTES)).partition("/")[0]
    try:
        destination = parse_destination(authority, 443, own_addresses())
    except ValueError:
        raise TurnError(
            "Give the full name of one host, such as `/sandbox host pypi.org`."
        ) from None
    return PRIVATE_HOST if destination.private else HOST, str(destination)


def _subject(action: str, typed: str, settings: Settings) -> str:
    typed = typed.strip(_QUOTES)
    if action == "port":
        digits = typed.rpartition(":")[2]
        if not (digits.isdecimal() and len(digits) < 6 and 1024 <= int(digits) < 65536):
            raise TurnError("Give a port from 1024 to 65535, such as `/sandbox port 5432`.")
        return str(int(digits))
    path = user_home(settings) / typed[2:] if f"{typed}/".startswith("~/") else Path(typed)
    if not path.is_absolute() or not os.path.exists(path):  # noqa: PTH110
        raise TurnError(
            f"Give a path that exists and starts with / or ~. There is no {code(typed)}."
        )
    if refusal := refusal_to_open(path.resolve(), settings):
        raise TurnError(refusal)
    return str(path.resolve())

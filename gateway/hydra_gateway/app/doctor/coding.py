"""What coding needs: the projects, git and the agents."""

import asyncio
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

from hydra_gateway.app.doctor.findings import (
    BAD_SETTING,
    Check,
    Finding,
    Status,
    fault,
    note,
    off,
    ok,
)
from hydra_gateway.app.doctor.models import chat_servers
from hydra_gateway.base.processes import Children, child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.pool import Agent, Agents, empty_folder
from hydra_gateway.tools.agents.presets import HOSTED_PREFIX, OPENCODE
from hydra_gateway.tools.workspace.projects import tracking_checkout
from hydra_gateway.tools.workspace.worktree import Worktree

_GIT_FOR_MERGING = (2, 38)
_WANTS_A_LOGIN = re.compile(r"auth|log.?in|sign.?in|api.?key", re.IGNORECASE)
_HOSTED = (
    "No model is chosen for OpenCode, so it would use {}, on its maker's hosted service. Hydra "
    "asks before it sends anything there. For your own, run: opencode auth login"
)


async def check_projects(settings: Settings) -> Check:
    if settings.problem_with(Part.CODING):
        yield BAD_SETTING
        return
    if not (folder := settings.workdir):
        yield off(
            "Set HYDRA_WORKDIR to work on your projects. Until then there is a scratch folder."
        )
        return
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        yield fault(f"Hydra cannot read and write in {folder}. Change that, or HYDRA_WORKDIR.")
        return
    if count := len(list(folder.glob(".git")) or list(folder.glob("*/.git"))):
        yield ok(f"{folder} has {count} git {'repository' if count == 1 else 'repositories'}.")
        yield await _check_git(settings)
    elif top := tracking_checkout(folder, child_environment(settings)):
        yield ok(f"{folder} is part of the git repository {top}.")
        yield await _check_git(settings)
    else:
        yield note(f"{folder} has no git repository, so the agent edits its files in place.")
    worktrees = (Worktree(folder, each, "", {}) for each in settings.home.glob("worktrees/*"))
    if loose := [each.directory.name for each in worktrees if each.exists and not each.is_attached]:
        yield fault(
            f"These worktrees have lost their repository: {', '.join(loose)}. Hydra joins them "
            "again as it starts, if the project is in HYDRA_WORKDIR. /worktrees can discard them."
        )


async def _check_git(settings: Settings) -> Finding:
    if not (program := _on_path("git", settings)):
        return fault("git is not on PATH. Install it.")
    child = await asyncio.create_subprocess_exec(
        program,
        "--version",
        env=child_environment(settings),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=DEVNULL,
    )
    said = (await child.communicate())[0].decode(errors="replace")
    if not (version := re.search(r"(?<!\d)(\d+)\.(\d+)", said)):
        return fault(f"{program} does not run. Install git; on a Mac, run: xcode-select --install")
    if (int(version[1]), int(version[2])) < _GIT_FOR_MERGING:
        return fault(f"git {version[0]} is too old for /merge. Install 2.38 or newer.")
    return ok(f"git {version[0]} is at {program}.")


async def check_agents(settings: Settings, redactor: Redactor, timing: Timing) -> Check:
    if settings.problem_with(Part.CODING):
        yield BAD_SETTING
        return
    # In a home of their own: starting one resets its shell guard, which a daemon may be using.
    with TemporaryDirectory(prefix="hydra-") as folder:
        Path(folder, "agent").symlink_to(settings.home / "agent")
        apart = replace(settings, home=Path(folder).resolve(), opencode_port=0)
        agents = Agents(apart, Children(apart.home / "children"), redactor, timing)
        others = [each for each in agents.known()[1:] if not each.problem()]
        try:
            tries = (_try(each, empty_folder(apart)) for each in (agents.default, *others))
            chosen, *rest = await asyncio.gather(*tries)
        finally:
            await agents.close()
    wanted = settings.workdir or "HYDRA_AGENT" in settings.variables or not chat_servers(settings)
    yield chosen if wanted else _as_note(chosen)
    for finding in rest:
        yield _as_note(finding)
    uses_opencode = agents.default.name == OPENCODE and chosen.status is not Status.FAULT
    if uses_opencode and not _on_path("rg", settings):
        yield note("ripgrep is not on PATH, so OpenCode downloads it for its first search.")


async def _try(agent: Agent, folder: Path) -> Finding:
    """Open a session, which is where an agent asks for a login. No model is called."""
    try:
        async with agent.lease() as link, link.temporary_session(folder) as session:
            door = link.http_api if session.model.startswith(HOSTED_PREFIX) else None
            if door and await door.chosen_model(folder) != session.model:
                return note(_HOSTED.format(session.model))
            model = f", with the model {session.model}" if session.model else ""
            return ok(f"{link.name} starts and opens a session{model}.")
    except AgentError as error:
        reason = str(error).rstrip(".")
    if agent.problem():
        return fault(reason)
    program = (agent.preset.resume or agent.preset.command)[0]
    if _WANTS_A_LOGIN.search(reason):
        fix = f"Run {program} in a terminal and log in, or name its key in HYDRA_AGENT_ENV."
    else:
        fix = f"Check that {agent.preset.command[0]} runs in a terminal, or change HYDRA_AGENT."
    return fault(f"{reason}. {fix}")


def _as_note(finding: Finding) -> Finding:
    """Turn a fault into a note, for an agent that nothing depends on."""
    return note(finding.message) if finding.status is Status.FAULT else finding


def _on_path(program: str, settings: Settings) -> str | None:
    return shutil.which(program, path=settings.variables.get("PATH", os.defpath))

"""The help: a dozen commands with what they do, and the rest by job."""

import inspect
from collections.abc import Iterable

from hydra_channels.escapes import code, escape
from hydra_gateway.base.identity import Role
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import AsTask, Command, Request, command, commands_for
from hydra_gateway.commands.parser import canonical

# By the module that declares them, so that a new command finds its place by itself.
_JOBS = {
    "Talking": ("routes", "queue", "decisions", "inbox"),
    "Projects": ("projects", "project_setup", "project_watch", "sandbox"),
    "Sessions": ("sessions", "session_updates", "worktrees", "agents"),
    "Looking and shipping": (
        *("changes", "diff", "undo", "analysis", "preview"),
        *("ship", "pull_requests"),
    ),
    "Workflows": ("review", "draft", "build", "missions", "runs", "notebook"),
    "Later": ("schedules", "tasks"),
    "Memory": ("memory",),
    "People": ("access", "links"),
}
_OTHER = "Hydra itself"


@command(
    "help",
    "[all|<command>]",
    summary="Show the commands",
    role=Role.GUEST,
    everyday=True,
    aliases=("start",),
    as_task=AsTask.ALWAYS,
)
def show_help(request: Request) -> str:
    allowed = commands_for(request.role)
    topic = canonical(next(iter(request.text.split()), "").removeprefix("!"))
    if topic == "all":
        jobs = _by_job(allowed).items()
        return "\n\n".join("\n".join((f"**{job}**", *map(_line, its))) for job, its in jobs)
    if (found := COMMANDS.get(topic)) in allowed and found:
        details = " ".join((inspect.getdoc(found.handler) or "").split())
        return f"{code(found.synopsis)}\n{found.summary}. {details}".strip()
    lead = f"There is no command {code(topic)} for you. " if topic else ""
    everyday = "\n".join(_line(each) for each in allowed if each.everyday)
    rest = _by_job(each for each in allowed if not each.everyday).items()
    names = "\n".join(f"**{job}:** {' '.join(f'/{c.name}' for c in its)}" for job, its in rest)
    return (
        f"{lead}Just write, and I pass it to whatever suits it. Reply to a result to go on with "
        f"it.\n\n{everyday}\n\n{names}\n\n`/help <command>` explains one, `/help all` each."
    )


def _by_job(commands: Iterable[Command]) -> dict[str, list[Command]]:
    jobs: dict[str, list[Command]] = {job: [] for job in (*_JOBS, _OTHER)}
    for each in commands:
        module = each.handler.__module__.rpartition(".")[2]
        jobs[next((job for job in _JOBS if module in _JOBS[job]), _OTHER)].append(each)
    return {job: its for job, its in jobs.items() if its}


def _line(each: Command) -> str:
    return f"/{each.name} {escape(each.usage)}".strip() + f" — {each.summary}"

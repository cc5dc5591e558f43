"""Commands that watch a project's forge, and start on what that finds."""

from dataclasses import replace

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.commands.projects import bound_project, named_project
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.projects.watches import ProjectWatches, Watch
from hydra_gateway.features.coding.sessions.records import next_target
from hydra_gateway.tools.forges.quotes import failure_text, failures, quoted
from hydra_gateway.tools.workspace.projects import Project, Projects

_USUAL_LABEL = "hydra"
_MOST_LISTED = 5


@command(
    "watch",
    "[<label>|off]",
    summary="Put labelled issues and failed CI in /inbox",
    role=Role.OWNER,
)
async def watch(
    request: Request,
    progress: Progress,
    projects: Projects,
    conversations: Conversations,
    origins: Origins,
    watches: ProjectWatches,
) -> Reply | str:
    """`/project watch` is the same. The label is `hydra` unless you name another. Nothing starts
    until you tap [Start]."""
    project = bound_project(request, projects, conversations)
    label = request.text.strip().strip("\"'“”‘’`")
    if label.lower() == "off":
        watches.remove(project)
        return f"{escape(project.name)} is not watched."
    if "," in label or len(label) > 100:
        raise TurnError("Name one label, with no comma in it.")
    earlier = watches.all().get(str(project.path))
    label = label or (earlier.label if earlier else _USUAL_LABEL)
    forge = (await origins.of(project, progress)).known_forge()
    lines, buttons = waiting_work(project, await watches.add(project, forge, label))
    text = (
        f"Watching {escape(project.name)}. Issues with the label {code(label)}, and failed CI on "
        "the default branch will show in /inbox."
    )
    return Reply("\n".join((text, *lines)), buttons)


@command(
    "take",
    "<project> <item>",
    summary="Start on an issue or failed CI that /watch found",
    role=Role.OWNER,
)
async def take(
    request: Request,
    progress: Progress,
    projects: Projects,
    conversations: Conversations,
    origins: Origins,
    watches: ProjectWatches,
    records: TurnRecords,
    turns: Turns,
    database: Database,
) -> str | None:
    """[Start] in /inbox sends this. It begins a new session, from the default branch."""
    name, key = request.words(2)
    project, key = named_project(name, projects.open_to(request.role)), key.removeprefix("#")
    forge = (await origins.of(project, progress)).known_forge()
    branch, task, logs = await forge.default_branch(), f"Fix issue #{key}", ""
    if not key.isdecimal():
        if not (ci := await forge.branch_ci(branch)).failed:
            return f"CI is no longer failing on {code(branch)}."
        task = f"Fix failing CI on {branch}"
        logs = quoted("ci", forge, map(failure_text, await failures(forge, ci)))
    with database.transaction():
        if not watches.take(project, key):
            return "That has been started, or is no longer waiting. See /inbox."
        here = {"project": str(project.path), "history_after": records.newest_id()}
        conversations.change(request.conversation, session_id=None, **here)
        details = TurnDetails(
            project=str(project.path),
            target=next_target(conversations.get(request.conversation)),
            branch=branch,
            others_words=bool(logs),
        )
        turns.submit(replace(request, text=task, quoted=logs, details=details).as_turn(Route.CODE))
    return None


def waiting_work(project: Project, watch: Watch) -> tuple[list[str], tuple[Button, ...]]:
    """Lines and buttons for what a watch has found."""
    name, listed = escape(project.name), list(watch.waiting.items())[:_MOST_LISTED]
    lines = [f"{name}: {code(title)}" for _, title in listed]
    if more := len(watch.waiting) - len(listed):
        lines.append(f"{name}: {more} more with the label {code(watch.label)}.")
    if watch.problem:
        lines.append(f"I could not check {name} for new work. {watch.problem}")
    buttons = (
        Button(
            shorten(f"Start: {project.name} {f'#{key}' if key.isdecimal() else 'CI'}", 48),
            f"/take {project.key} {key}",
        )
        for key, _ in listed
    )
    return lines, tuple(buttons)

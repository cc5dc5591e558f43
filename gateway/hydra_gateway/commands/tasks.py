"""Commands that list and change scheduled tasks."""

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import Answer, AsTask, Request, UsageError, command, number
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.agent.shell_grants import (
    MOST_GRANTED,
    commands_to_grant,
    exceeds_grant_limit,
    simple_commands,
)
from hydra_gateway.features.schedule.cards import buttons_for, described
from hydra_gateway.features.schedule.launcher import TaskLauncher
from hydra_gateway.features.schedule.tasks import Schedules, Task
from hydra_gateway.features.schedule.times import full_stamp, stamp
from hydra_gateway.tools.workspace.projects import Projects
from hydra_gateway.tools.workspace.suggested_commands import suggested_check

PAGE = 10


def _scope(request: Request, access: Access) -> tuple[set[str], set[str] | None]:
    """This conversation's addresses, and whose tasks this person may see: None for everyone's.

    A link gives no say over a higher role's.
    """
    addresses = {request.address, *(request.accounts if request.is_direct else ())}
    if request.role is Role.OWNER:
        return addresses, None
    own = (each for each in request.accounts if access.role(each, vouched=True) <= request.role)
    return addresses, {request.sender, *own}


def _find(request: Request, schedules: Schedules, access: Access, word: str) -> Task:
    task, (addresses, authors) = schedules.get(number(word)), _scope(request, access)
    if not task or task.address not in addresses or (authors and task.sender not in authors):
        raise TurnError(f"No task {number(word)} here. See /tasks.")
    return task


@command(
    "tasks", "[page]", summary="List the scheduled tasks", role=Role.GUEST, as_task=AsTask.ALWAYS
)
def tasks(request: Request, schedules: Schedules, access: Access) -> Reply | str:
    """`/task <id>` shows one, with its latest runs."""
    scope = _scope(request, access)
    if not (total := schedules.count_in(*scope)):
        return "No scheduled tasks."
    pages = -(-total // PAGE)
    page = min(max([1, *request.numbers(most=1)]), pages)
    listed = schedules.listed(*scope, (page - 1) * PAGE, PAGE)
    lines = [
        f"**{task.id}**: {escape(shorten(task.prompt, 80))} — {_next_run(task)}" for task in listed
    ]
    buttons = [Button(f"Task {task.id}", f"/task {task.id}") for task in listed]
    if pages > 1:
        lines.append(f"\nPage {page} of {pages:,}; {total:,} tasks.")
    if page < pages:
        buttons.append(Button("More", f"/tasks {page + 1}"))
    return Reply("\n".join(lines), tuple(buttons))


def _next_run(task: Task) -> str:
    if task.due_at:
        return f"next {stamp(task.due_at, task.times.zone)} {escape(str(task.times.zone))}"
    return "paused" if task.paused else f"was due {stamp(task.times.first_at, task.times.zone)}"


@command("unschedule", "<id>", summary="Remove a scheduled task", role=Role.GUEST)
def unschedule(
    request: Request, schedules: Schedules, access: Access, launcher: TaskLauncher, turns: Turns
) -> str:
    """A run that is under way stops too."""
    task = _find(request, schedules, access, request.words(1)[0])
    schedules.remove(task)
    if run := launcher.open_run(task):
        turns.stop(run)
    return f"Removed task {task.id}" + (", and stopped its run." if run else ".")


@command(
    "task",
    "<id> [pause|resume|run|grant <commands>|grant none]",
    summary="Show or change a scheduled task",
    role=Role.MEMBER,
    widens_access=lambda words: "grant" in words,
)
def one_task(
    request: Request,
    schedules: Schedules,
    access: Access,
    launcher: TaskLauncher,
    timing: Timing,
    projects: Projects,
    settings: Settings,
) -> Answer:
    """`grant` is for owners, and lets the task's agent run exactly those shell commands unasked."""
    which, action, rest = [*request.text.split(maxsplit=2), "", "", ""][:3]
    task = _find(request, schedules, access, which)
    match action.lower(), rest.lower().strip():
        case "", _:
            return _card(task, request.role, schedules, launcher)
        case "grant", _:
            return _grant(
                request, task, rest.strip(), schedules, access, launcher, projects, settings
            )
        case "run", "" | "now":
            launcher.run_now(task)
            return f"Task {task.id} has been started."
        case "pause", "":
            if not task.due_at:
                return f"Task {task.id} has no run coming."
            resume = Button("Resume", f"/task {task.id} resume")
            return Reply(f"Paused task {schedules.pause(task).id}.", (resume,))
        case "resume", "":
            if not task.paused:
                return f"Task {task.id} is not paused."
            if due_at := schedules.resume(task, timing.now()).due_at:
                return (
                    f"Resumed task {task.id}. It next runs {full_stamp(due_at, task.times.zone)}."
                )
            run = Button("Run now", f"/task {task.id} run")
            return Reply(f"The time of task {task.id} passed while it was paused.", (run,))
    raise UsageError


def _card(task: Task, role: Role, schedules: Schedules, launcher: TaskLauncher) -> Reply:
    lines = [f"Task {task.id}{' (paused)' * task.paused}: {described(task)}"]
    if slots := schedules.slots_of(task)[:5]:
        lines.append("\nLatest:")
        lines += (f"{stamp(due_at, task.times.zone)}: {outcome}" for due_at, outcome in slots)
    if granted := launcher.granted(task):
        lines += ("\nIt may run unasked:", block("\n".join(granted), "sh"))
    return Reply("\n".join(lines), buttons_for(task, role))


def _grant(
    request: Request,
    task: Task,
    line: str,
    schedules: Schedules,
    access: Access,
    launcher: TaskLauncher,
    projects: Projects,
    settings: Settings,
) -> Reply | str:
    if request.role < Role.OWNER:
        return "Only an owner can grant commands."
    if access.role(task.sender) < Role.OWNER:
        return f"Task {task.id} is a member's, so its shell is off and nothing can be granted."
    if line.lower() == "none":
        task = schedules.change(task, grants={})
    elif line:
        grants = {**task.grants, **dict.fromkeys(commands_to_grant(line), request.sender)}
        if exceeds_grant_limit(grants):
            return (
                f"That is too much for one task, whose grants can have {MOST_GRANTED:,} "
                f"characters. `/task {task.id} grant none` clears its list."
            )
        task = schedules.change(task, grants=grants)
    granted = launcher.granted(task)
    offers = (
        Button(f"Grant {each}", f"/task {task.id} grant {each}")
        for each in _usual_commands(task, projects, settings)
        if set(simple_commands(each) or ()) - set(granted)
    )
    buttons = [each for each in offers if each.fits]
    state = f"Task {task.id} has no commands granted, so its agent stops to ask."
    if granted:
        listing = block("\n".join(granted), "sh")
        state = f"From its next run, task {task.id} may run exactly these unasked:\n{listing}"
        buttons.append(Button("Grant none", f"/task {task.id} grant none"))
    example = code(f"/task {task.id} grant npm update; npm test")
    return Reply(f"{state}\nAdd some like this: {example}", tuple(buttons))


def _usual_commands(task: Task, projects: Projects, settings: Settings) -> list[str]:
    try:
        found = [projects.at(task.project)] if task.project else projects.open_to(Role.OWNER)
    except TurnError:
        return []
    if len(found) != 1:
        return []
    project = found[0]
    return list(filter(None, (project.setup, project.check or suggested_check(project, settings))))

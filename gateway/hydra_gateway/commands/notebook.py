"""Commands for a project's notebook: its rules and lessons, its backlog and its recipes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.build import BUILD_LIMITS, LANES
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.memory.notebook import Entry, Kind, Notebook
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.records import UNDER_WAY, RunRecords

_RECIPE_LIMITS = Limits(calls=30, minutes=90, dollars=10)
_RETRO_LIMITS = Limits(calls=6, minutes=15, dollars=3)
_RECIPE_ACTIONS = ("save", "run", "show", "drop", "list")
_NAME = re.compile(r"[\"'“‘`]?([^\W_][\w-]{0,29})[\"'”’`]?(?:[:,.]?\s+|[:,.]?$)")
_MOST_SHOWN = 20
_RUNS_LOOKED_AT = 5


@command(
    "notes",
    "[<words>|add <text>|rule <text>|drop <number>]",
    summary="Show or change the project's rules and lessons",
    role=Role.OWNER,
    as_task=AsTask.BARE,
)
def notes(request: Request, session_picker: SessionPicker, notebook: Notebook) -> str:
    """A rule goes into every prompt for this project. A lesson goes into a run's prompts when it
    shares words with the request. Runs write lessons too."""
    project = _project(request, session_picker)
    match request.leading(("add", "rule", "drop", "list")):
        case "add" | "rule" as action, text:
            kind = Kind.RULE if action == "rule" else Kind.LESSON
            kept = notebook.add(project, kind, _words(request, text))
            return f"Kept as {kind} {kept}." + " It goes into every prompt." * (action == "rule")
        case "drop", which:
            notebook.drop(entry := _numbered(notebook, project, which, Kind.RULE, Kind.LESSON))
            return f"Dropped {entry.kind} {entry.id}: {escape(entry.text)}"
        case None, words if words:
            found = notebook.lessons_about(project, words, _MOST_SHOWN)
            return (
                _listing("Lessons", found) or "No lesson has those words. `/notes add` keeps one."
            )
    rules = _listing("Rules", notebook.of(project, Kind.RULE), 30)
    lessons = _listing("Lessons, newest first", notebook.of(project, Kind.LESSON)[::-1])
    return (
        f"{rules}\n\n{lessons}".strip() or "No rules or lessons yet. `/notes rule <text>` adds one."
    )


@command(
    "backlog",
    "[add <text>|promote <number> [lane]|drop <number>]",
    summary="Keep work for later, and start it with a tap",
    role=Role.OWNER,
    as_task=AsTask.BARE,
)
def backlog(
    request: Request, session_picker: SessionPicker, notebook: Notebook, lifecycle: RunLifecycle
) -> Reply | str | None:
    """`promote` hands an item to /build."""
    action, rest = request.leading(("add", "promote", "drop", "list"))
    if action in ("promote", "drop"):
        which, *more = replace(request, text=rest).words(1, 2)
        if (lane := "".join(more).lower() or None) not in (None, *LANES):
            raise UsageError
        # A button goes by its item's own project, whichever the conversation has moved to since.
        project = None if request.pressed else _project(request, session_picker)
        notebook.drop(item := _numbered(notebook, project, which, Kind.ITEM))
        if action == "drop":
            return f"Dropped item {item.id}: {escape(shorten(item.text, 500))}"
        return lifecycle.start(
            "build", _turn(request, item.project, item.text), BUILD_LIMITS, word=lane
        )
    project = _project(request, session_picker)
    if action == "add":
        return f"Added as item {notebook.add(project, Kind.ITEM, _words(request, rest))}."
    if rest:
        raise UsageError
    items = notebook.of(project, Kind.ITEM)
    buttons = (Button(f"Build {each.id}", f"/backlog promote {each.id}") for each in items[:6])
    listing = _listing("Backlog", items, len(items), 100)
    return Reply(
        listing or "The backlog is empty. `/backlog add <text>` adds to it.", tuple(buttons)
    )


@command(
    "recipe",
    "[save <name> <steps>|run <name> [details]|show <name>|drop <name>]",
    summary="Save a procedure, or run one",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
    aliases=("recipes",),
)
def recipe(
    request: Request, session_picker: SessionPicker, notebook: Notebook, lifecycle: RunLifecycle
) -> str | None:
    """Number its steps. A last line `/run grant <commands>` lets it run those unasked."""
    project, (action, rest) = _project(request, session_picker), request.leading(_RECIPE_ACTIONS)
    saved = {each.name: each for each in notebook.of(project, Kind.RECIPE)}
    if not rest and action in (None, "list"):
        lines = (f"{code(name)} {escape(shorten(each.text, 80))}" for name, each in saved.items())
        return "\n".join(lines) or "No recipes yet. `/recipe save <name> <steps>` keeps one."
    if not (named := _NAME.match(rest)):
        raise UsageError
    name, rest = named[1].lower(), rest[named.end() :].strip()
    if action == "save":
        if name in saved:
            notebook.drop(saved[name])
        notebook.add(project, Kind.RECIPE, _words(request, rest), name=name)
        was = f" It replaces:\n{block(saved[name].text)}" if name in saved else ""
        return f"Saved. `/recipe run {name}` runs it.{was}"
    if not (found := saved.get(name)):
        raise TurnError(f"There is no recipe {code(name)}. /recipe lists them.")
    if action == "run":
        turn = _turn(request, project, found.text)
        return lifecycle.start("recipe", turn, _RECIPE_LIMITS, name=name, arguments=rest)
    if action == "drop":
        notebook.drop(found)
    return f"{'Dropped' if action == 'drop' else 'Recipe'} {code(name)}:\n{block(found.text)}"


@command(
    "retro",
    "[run id]",
    summary="Draw lessons from finished runs",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def retro(
    request: Request, session_picker: SessionPicker, records: RunRecords, lifecycle: RunLifecycle
) -> str | None:
    """By default, the project's last five. You see each lesson before it is kept."""
    if chosen := request.numbers(1):
        candidates = list(filter(None, map(records.get, chosen)))
    else:
        candidates = records.find(project=_project(request, session_picker), most=50)
    past = [
        run
        for run in candidates
        if run.state not in UNDER_WAY and run.workflow != "retro"
        if request.is_direct or run.conversation == request.conversation
    ][:_RUNS_LOOKED_AT]
    if not past or not (project := past[0].project):
        return "There is no ended run in a project to look back at. See /runs."
    turn = _turn(request, project, "; ".join(shorten(run.request, 200) or run.name for run in past))
    return lifecycle.start("retro", turn, _RETRO_LIMITS, runs=[run.id for run in past])


def _project(request: Request, session_picker: SessionPicker) -> str:
    fitting = session_picker.fitting(request.conversation, request.role, request.details.project)
    if len(fitting) != 1:
        raise TurnError("Choose a project first, with /project, and then send that again.")
    return str(fitting[0].path)


def _turn(request: Request, project: str, text: str) -> Turn:
    turn = replace(request, text=text).as_turn()
    return replace(turn, details=replace(turn.details, project=project))


def _words(request: Request, text: str) -> str:
    if request.attachments:
        raise TurnError("The notebook keeps only text. Send that as words.")
    if not (words := text or request.quoted.strip()):
        raise UsageError
    return words


def _numbered(notebook: Notebook, project: str | None, which: str, *kinds: Kind) -> Entry:
    entry = notebook.get(number(which.strip(" .")))
    if not entry or entry.kind not in kinds or project not in (None, entry.project):
        raise TurnError(f"There is no {' or '.join(kinds)} {escape(which)} here.")
    return entry


def _listing(
    heading: str, entries: Sequence[Entry], most: int = _MOST_SHOWN, length: int = 1000
) -> str:
    lines = [f"{each.id}: {escape(shorten(each.text, length))}" for each in entries[:most]]
    lines += [f"And {len(entries) - most} more. `/notes <words>` searches."] * bool(entries[most:])
    return "\n".join((f"**{heading}**", *lines)) if lines else ""

"""Commands that choose a project and set it up."""

from dataclasses import replace

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import undo_smart_punctuation
from hydra_gateway.commands.declaration import (
    COMMANDS,
    AsTask,
    Request,
    UsageError,
    as_command_turn,
    command,
)
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.core.decisions import Decisions, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.agent.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.lifecycle.session_picker import (
    MOST_BUTTONS,
    NONE_OPEN,
    WHICH_PROJECT,
)
from hydra_gateway.features.coding.projects.checkout_files import INCLUDE_FILE
from hydra_gateway.features.coding.projects.proposals import ProjectProposals, check_button
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.projects import Project, Projects


@command(
    "project",
    "[<name>|clone <address>|setup <command>|env off|watch [<label>|off]|share|unshare]",
    summary="List, choose or set up projects",
    role=Role.MEMBER,
    everyday=True,
    as_task=AsTask.BARE,
    widens_access=lambda words: words[:1] == ["share"],
)
def project(
    request: Request,
    projects: Projects,
    conversations: Conversations,
    sessions: Sessions,
    decisions: Decisions,
    policy: OriginPolicy,
    records: TurnRecords,
    turns: Turns,
    prewarmer: AgentPrewarmer,
    proposals: ProjectProposals,
) -> Reply | str | None:
    """`setup` sets the command that prepares each new worktree (`setup off` ends that), `env off`
    stops the copying of `.env` files, and `share` opens the project to members. `clone` and `watch`
    are /clone and /watch. All of those are for owners."""
    word, rest = [*request.text.split(maxsplit=1), "", ""][:2]
    if word.lower() in ("setup", "share", "unshare", "clone", "watch", "env"):
        if request.role < Role.OWNER:
            return f"/project {word.lower()} is for owners, and you are a {request.role.word}."
        if word.lower() in ("clone", "watch"):
            turns.submit(as_command_turn(COMMANDS[word.lower()], replace(request, text=rest)))
            return None
        if word.lower() == "env":
            return _env(bound_project(request, projects, conversations), rest, proposals)
        if word.lower() == "setup":
            return set_command(
                bound_project(request, projects, conversations), "setup", rest, projects
            )
        chosen = (
            named_project(rest, projects.open_to(request.role))
            if rest
            else bound_project(request, projects, conversations)
        )
        if word.lower() == "unshare":
            theirs = {each.id for each in sessions.all() if each.project == str(chosen.path)}
            turns.stop_where(lambda turn: turn.session_id in theirs and turn.role < Role.OWNER)
        return _share(chosen, word.lower() == "share", projects)
    if not (candidates := projects.open_to(request.role)):
        return NONE_OPEN
    here = conversations.get(request.conversation)
    if not word:
        return _listing(candidates, here.project)
    chosen = named_project(request.text, candidates)
    if str(chosen.path) != here.project:
        request.must_outrank(records)
        conversations.change(request.conversation, project=str(chosen.path), session_id=None)
    for turn in records.open_in(request.conversation):
        for asked in decisions.of_turn(turn.id):
            if asked.open and asked.kind == WHICH_PROJECT:
                policy.answer(request, asked, Option(chosen.key, chosen.name))
    prewarmer.expect_work(request.conversation, request.role)
    return f"This conversation works on {escape(chosen.name)}."


@command(
    "check",
    "[<command>|off]",
    summary="Set the command that checks the work",
    role=Role.OWNER,
    as_task=AsTask.BARE,
)
def check(
    request: Request, projects: Projects, conversations: Conversations, settings: Settings
) -> Reply | str:
    """The shell runs the rest of the line in the worktree, after each turn that changes a file.
    /verify runs it now."""
    chosen = bound_project(request, projects, conversations)
    if not request.text.strip() and not chosen.check and (offer := check_button(chosen, settings)):
        return Reply(f"{escape(chosen.name)} has no check.", offer)
    return set_command(chosen, "check", request.text, projects)


def set_command(chosen: Project, kind: str, typed: str, projects: Projects) -> str:
    line = getattr(chosen, kind)
    if typed.strip():
        line = "" if typed.strip().lower() == "off" else undo_smart_punctuation(typed)
        projects.change(chosen, **{kind: line})
    if not line:
        return f"{escape(chosen.name)} has no {kind} command."
    return f"The {kind} for {escape(chosen.name)} is:\n{block(line, 'sh')}"


def _env(chosen: Project, typed: str, proposals: ProjectProposals) -> str:
    if typed.strip().lower() == "off":
        proposals.copy_env(chosen, [])
    elif typed.strip():
        raise UsageError
    if (chosen.root / INCLUDE_FILE).is_file():
        return f"New worktrees get what {code(INCLUDE_FILE)} names. Change that file."
    if names := proposals.copied_env(chosen):
        return f"New worktrees of {escape(chosen.name)} get {named(names)}."
    return f"New worktrees of {escape(chosen.name)} get no `.env`. /setup offers it."


def _share(chosen: Project, shared: bool, projects: Projects) -> str:
    if shared and not chosen.is_repository:
        return "Members work only in worktrees, so only a git repository can be shared."
    projects.change(chosen, shared=shared)
    return f"{escape(chosen.name)} is {'open' if shared else 'closed'} to members."


def bound_project(request: Request, projects: Projects, conversations: Conversations) -> Project:
    candidates = projects.open_to(request.role)
    bound = conversations.get(request.conversation).project
    fitting = [each for each in candidates if str(each.path) == bound] or candidates
    if len(fitting) != 1:
        raise TurnError("Choose a project first, with /project.")
    return fitting[0]


def named_project(typed: str, candidates: list[Project]) -> Project:
    name = typed.strip().strip("\"'“”‘’`/")
    fitting = (
        [each for each in candidates if name in (each.name, each.key)]
        or [each for each in candidates if name.casefold() == each.name.casefold()]
        or [each for each in candidates if each.name.casefold().startswith(name.casefold())]
    )
    if len(fitting) != 1:
        problem = "More than one project fits" if fitting else "There is no project"
        raise TurnError(f"{problem} {code(name)}. /project lists them.")
    return fitting[0]


def _listing(candidates: list[Project], bound: str | None) -> Reply:
    def line(each: Project) -> str:
        notes = {
            "in use here": str(each.path) == bound,
            "shared": each.shared,
            "no git": not each.is_repository,
        }
        said = ", ".join(note for note, holds in notes.items() if holds)
        return escape(each.name) + (f" ({said})" if said else "")

    buttons = (Button(shorten(p.name, 40), f"/project {p.key}") for p in candidates[:MOST_BUTTONS])
    return Reply("\n".join(map(line, candidates)), tuple(buttons))

"""Commands that choose a project and set it up."""

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import undo_smart_punctuation
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.core.decisions import Decisions, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.session_picker import MOST_BUTTONS, NONE_OPEN, WHICH_PROJECT
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.tools.workspace.projects import Project, Projects, suggested_check


@command(
    "project",
    "[<name>|setup <command>|share|unshare]",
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
) -> Reply | str | None:
    """`setup` sets the command that prepares each new worktree (`setup off` ends that), and `share`
    opens the project to members. Both are for owners."""
    word, rest = [*request.text.split(maxsplit=1), "", ""][:2]
    if word.lower() in ("setup", "share", "unshare"):
        if request.role < Role.OWNER:
            return f"/project {word.lower()} is for owners, and you are a {request.role.word}."
        if word.lower() == "setup":
            return set_command(
                bound_project(request, projects, conversations), "setup", rest, projects
            )
        chosen = (
            _named(rest, projects.open_to(request.role))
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
    chosen = _named(request.text, candidates)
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
def check(request: Request, projects: Projects, conversations: Conversations) -> Reply | str:
    """The rest of the line is run by the shell, in the worktree, after each turn that changes a
    file. /verify runs it now."""
    chosen = bound_project(request, projects, conversations)
    if not request.text.strip() and not chosen.check and (guess := suggested_check(chosen.path)):
        text = f"{escape(chosen.name)} has no check. Its files suggest {code(guess)}."
        return Reply(text, (Button(f"Check with {guess}", f"/check {guess}"),))
    return set_command(chosen, "check", request.text, projects)


def set_command(chosen: Project, kind: str, typed: str, projects: Projects) -> str:
    line = getattr(chosen, kind)
    if typed.strip():
        line = "" if typed.strip().lower() == "off" else undo_smart_punctuation(typed)
        projects.change(chosen, **{kind: line})
    if not line:
        return f"{escape(chosen.name)} has no {kind} command."
    return f"The {kind} for {escape(chosen.name)} is:\n{block(line, 'sh')}"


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


def _named(typed: str, candidates: list[Project]) -> Project:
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

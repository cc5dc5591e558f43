"""An agent's request to use a tool: passed by a rule, or put to an owner exactly as it is."""

import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from hydra_channels.protocol import File
from hydra_channels.quoting import block, code
from hydra_gateway.agents.events import Action, ToolRequest
from hydra_gateway.coding.agent_config import steers_tools
from hydra_gateway.coding.rules import Rules, Scope
from hydra_gateway.coding.shell_syntax import simple_commands
from hydra_gateway.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.identity import Role
from hydra_gateway.turns.progress import Progress

PERMISSION = "permission"
_ONCE = Option("once", "Allow once")
_TURN = Option("turn", "Allow this turn")
_ALWAYS = Option("always", "Always here")
_DENY = Option(NO, "Deny")
_LONGEST_SHOWN = 3000


@dataclass(frozen=True)
class _Wish:
    heading: str
    exact: str
    language: str
    lasting: list[str] | None
    """What "Always here" would allow; None where no rule could be safe."""


class Permissions:
    def __init__(self, rules: Rules, decisions: Decisions) -> None:
        self._rules = rules
        decisions.on_answer(PERMISSION, self._answered)

    async def decide(self, request: ToolRequest, directory: Path, progress: Progress) -> bool:
        wish = _describe(request, directory)
        scope = Scope(str(directory), progress.turn.role, request.action)
        if wish.lasting and not self._rules.missing(scope, wish.lasting):
            return True
        if any(each.kind == PERMISSION and each.answer == _TURN.key for each in progress.answers()):
            return True
        return (await progress.ask(_question(wish, scope), hold=True)).answer != NO

    def _answered(self, decision: Decision) -> None:
        if decision.answer == _ALWAYS.key and decision.answered_by:
            project, role, kind = decision.details["scope"]
            scope = Scope(project, Role(role), kind)
            self._rules.add(scope, decision.details["lasting"], decision.answered_by)


def shown_path(path: str, directory: Path) -> str:
    inside = _inside(path, directory)
    return str(inside if inside is not None else (directory / path).resolve())


def _inside(path: str, directory: Path) -> Path | None:
    real = (directory / path).resolve()  # A link in the project can point anywhere.
    return real.relative_to(directory) if real.is_relative_to(directory) else None


def _describe(request: ToolRequest, directory: Path) -> _Wish:
    paths = dict.fromkeys(shown_path(path, directory) for path in request.paths)
    named = ", ".join(map(code, paths))
    if request.action is Action.SHELL:
        folder = shown_path(request.folder, directory)
        line = request.command if folder == "." else f"cd {shlex.quote(folder)}\n{request.command}"
        reach = f", reaching into {named}" if named else ""
        return _Wish(f"Wants to run this{reach}", line, "sh", simple_commands(line))
    if request.action is Action.EDIT:
        places = [_inside(path, directory) for path in request.paths]
        ordinary = places and all(each is not None and not steers_tools(each) for each in places)
        diff = request.diff.replace(f"--- {directory}/", "--- ").replace(
            f"+++ {directory}/", "+++ "
        )
        lasting = ["any file in the project"] if ordinary else None
        return _Wish(f"Wants to {request.title} {named}", diff, "diff", lasting)
    heading = (
        f"Wants to open {named}"
        if named and not request.command
        else f"Wants to use {code(request.title)}"
    )
    return _Wish(
        heading,
        request.command,
        "json",
        [f"{request.title} {', '.join(paths)} {request.command}".strip()],
    )


def _question(wish: _Wish, scope: Scope) -> Question:
    text, file = wish.heading, None
    if len(wish.exact) > _LONGEST_SHOWN:
        file = File(f"request.{wish.language}", wish.exact.encode(errors="replace"))
        start = wish.exact[: wish.exact.rfind("\n", 0, _LONGEST_SHOWN // 3) + 1]
        text += f". It is long, so the whole is in the file above.\n{block(start, wish.language)}"
    elif wish.exact:
        text += f":\n{block(wish.exact, wish.language)}"
    return Question(
        PERMISSION,
        text,
        (_ONCE, _TURN, _ALWAYS, _DENY) if wish.lasting else (_ONCE, _TURN, _DENY),
        subject=hashlib.sha256(repr((wish.heading, wish.exact)).encode()).hexdigest(),
        details={"scope": list(vars(scope).values()), "lasting": wish.lasting},
        file=file,
    )

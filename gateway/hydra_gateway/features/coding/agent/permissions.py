"""Whether an agent may use a tool: decided by the path, by a rule, or by an owner's answer."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import block, escape, shorten
from hydra_channels.protocol import File
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.agent.permission_request import (
    PermissionRequest,
    describe,
    touches_hidden_files,
)
from hydra_gateway.features.coding.agent.shell_grants import is_covered
from hydra_gateway.features.coding.sandbox.host_permissions import hear_host_answers
from hydra_gateway.features.coding.sessions.rules import (
    PREFIX,
    UNCONFINED,
    PermissionRules,
    RuleScope,
    rules_home,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.events import Action, Mode, ToolRequest

PERMISSION = "permission"
_ONCE = Option("once", "Allow once")
_TURN = Option("turn", "Allow this turn")
_ALWAYS = Option("always", "Always here")
_DENY = Option(NO, "Deny")
_LONGEST_SHOWN = 3000
_ALLOWED_BEFORE = "This was allowed before the work was cut off, so it may have run."


class Permissions:
    def __init__(self, rules: PermissionRules, decisions: Decisions, redactor: Redactor) -> None:
        self._rules, self._redactor = rules, redactor
        decisions.on_answer(PERMISSION, self._answered)
        hear_host_answers(decisions, rules)

    async def mode(self, place: Workplace, progress: Progress) -> Mode:
        turn = progress.turn
        if turn.role is Role.OWNER:
            return Mode.WORK if place.session.trusted else Mode.WARY
        if not turn.details.shell:
            return Mode.EDIT
        text = (
            f"May the agent use the shell for one turn in {place.label}? "
            f"The task: {escape(shorten(turn.text, 1000))}"
        )
        options = (Option("each", "Ask for each command"), _TURN, _DENY)
        await progress.confirm(Question("shell", text, options), "An owner said no to the shell.")
        return Mode.WARY

    async def decide(
        self,
        request: ToolRequest,
        mode: Mode,
        place: Workplace,
        progress: Progress,
        granted: Sequence[str],
    ) -> bool:
        permission, role = describe(request, place.directory), progress.turn.role
        worktree = None if place.session.trusted else place.worktree
        if (
            permission.ordinary
            and worktree
            and await asyncio.to_thread(touches_hidden_files, request, worktree)
        ):
            permission = replace(permission, ordinary=False, always_allows=None)
        if permission.ordinary and (request.action is Action.READ or place.worktree):
            return True
        if mode is Mode.EDIT:
            return False
        scope = RuleScope(
            place.session.project, role, UNCONFINED if request.unconfined else request.action
        )
        # A rule that an owner made for their own code says nothing about someone else's.
        always_allows = (
            None if role is Role.OWNER and not place.session.trusted else permission.always_allows
        )
        if always_allows:
            missing = self._rules.missing(scope, always_allows)
            prefixes = self._rules.subjects(rules_home(place.session), PREFIX)
            if request.action is Action.SHELL:
                missing = {each for each in missing if not is_covered(each, (*granted, *prefixes))}
            elif request.action is Action.OTHER and (
                f"{request.title} *" in prefixes or not self._rules.missing(scope, [request.title])
            ):
                return True
            if not missing:
                return True
        return await self._ask(permission, scope, always_allows, progress)

    async def ask_each_time(self, request: ToolRequest, folder: Path, progress: Progress) -> bool:
        """Ask about a tool used outside any project, where no rule can apply."""
        scope = RuleScope("", progress.turn.role, request.action)
        return await self._ask(describe(request, folder), scope, None, progress)

    async def ask_again(self, request: ToolRequest, folder: Path, progress: Progress) -> bool:
        """Ask about a command of interrupted work. No rule or grant covers running it twice."""
        scope = RuleScope("", progress.turn.role, request.action)
        return await self._ask(describe(request, folder), scope, None, progress, again=True)

    async def _ask(
        self,
        permission: PermissionRequest,
        scope: RuleScope,
        always_allows: list[str] | None,
        progress: Progress,
        *,
        again: bool = False,
    ) -> bool:
        answers = progress.answers()
        if not again and any(_allows_for_the_turn(each, scope) for each in answers):
            return True
        # Redacted before any of it is cut off.
        permission = replace(permission, exact=self._redactor.clean(permission.exact))
        question = _question(permission, scope, always_allows)
        # After a crash, nobody knows how far the earlier one got.
        earlier = (each for each in answers if each.id not in progress.answers_used)
        if again or any(each.is_about(question) and each.answer != NO for each in earlier):
            question = replace(question, text=f"{question.text}\n{_ALLOWED_BEFORE}")
        return (await progress.ask(question, hold=True)).answer != NO

    def _answered(self, decision: Decision) -> None:
        if decision.answer == _ALWAYS.key and decision.answered_by:
            project, role, kind = decision.details["scope"]
            scope = RuleScope(project, Role(role), kind)
            self._rules.add(scope, decision.details["lasting"], decision.answered_by)


def _allows_for_the_turn(decision: Decision, scope: RuleScope) -> bool:
    """Only a card that said what unconfined means can allow that."""
    was_unconfined = decision.details.get("scope", [""])[-1] == UNCONFINED
    return decision.answer == _TURN.key and (was_unconfined or scope.kind != UNCONFINED)


def _question(
    permission: PermissionRequest, scope: RuleScope, always_allows: list[str] | None
) -> Question:
    text, file = permission.heading, None
    if len(permission.exact) > _LONGEST_SHOWN:
        file = File(f"request.{permission.language}", permission.exact.encode(errors="replace"))
        start = f"{permission.exact[: _LONGEST_SHOWN // 3]}\n…"
        text += ". It is long, so the full text is in the attached file.\n"
        text += block(start, permission.language)
    elif permission.exact:
        text += f":\n{block(permission.exact, permission.language)}"
    return Question(
        PERMISSION,
        text,
        (_ONCE, _TURN, _ALWAYS, _DENY) if always_allows else (_ONCE, _TURN, _DENY),
        subject=hashlib.sha256(repr((permission.heading, permission.exact)).encode()).hexdigest(),
        details={"scope": list(vars(scope).values()), "lasting": always_allows},
        file=file,
    )

"""Whether an agent may use a tool: by the place, by a rule, or by an owner's answer."""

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
from hydra_gateway.features.coding.permission_request import (
    PermissionRequest,
    describe,
    reaches_unseen,
)
from hydra_gateway.features.coding.rules import PermissionRules, RuleScope
from hydra_gateway.features.coding.workplaces import Workplace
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
        wish, role = describe(request, place.directory), progress.turn.role
        worktree = None if place.session.trusted else place.worktree
        if (
            wish.ordinary
            and worktree
            and await asyncio.to_thread(reaches_unseen, request, worktree)
        ):
            wish = replace(wish, ordinary=False, lasting=None)
        if wish.ordinary and (request.action is Action.READ or place.worktree):
            return True
        if mode is Mode.EDIT:
            return False
        scope = RuleScope(place.session.project, role, request.action)
        # A rule that an owner made for their own code says nothing about someone else's.
        lasting = None if role is Role.OWNER and not place.session.trusted else wish.lasting
        granted = granted if request.action is Action.SHELL else ()
        if lasting and self._rules.missing(scope, lasting) <= set(granted):
            return True
        return await self._ask(wish, scope, lasting, progress)

    async def ask_each_time(self, request: ToolRequest, folder: Path, progress: Progress) -> bool:
        """For work outside any project, where no rule can apply."""
        scope = RuleScope("", progress.turn.role, request.action)
        return await self._ask(describe(request, folder), scope, None, progress)

    async def ask_again(self, request: ToolRequest, folder: Path, progress: Progress) -> bool:
        """For a command of work that was cut off. No rule or grant covers running it twice."""
        scope = RuleScope("", progress.turn.role, request.action)
        return await self._ask(describe(request, folder), scope, None, progress, again=True)

    async def _ask(
        self,
        wish: PermissionRequest,
        scope: RuleScope,
        lasting: list[str] | None,
        progress: Progress,
        *,
        again: bool = False,
    ) -> bool:
        answers = progress.answers()
        if not again and any(each.answer == _TURN.key for each in answers):
            return True
        wish = replace(wish, exact=self._redactor.clean(wish.exact))  # Before any of it is cut off.
        question = _question(wish, scope, lasting)
        # After a crash, nobody knows how far the earlier one got.
        if again or any(each.is_about(question) and each.answer != NO for each in answers):
            question = replace(question, text=f"{question.text}\n{_ALLOWED_BEFORE}")
        return (await progress.ask(question, hold=True)).answer != NO

    def _answered(self, decision: Decision) -> None:
        if decision.answer == _ALWAYS.key and decision.answered_by:
            project, role, kind = decision.details["scope"]
            scope = RuleScope(project, Role(role), kind)
            self._rules.add(scope, decision.details["lasting"], decision.answered_by)


def _question(wish: PermissionRequest, scope: RuleScope, lasting: list[str] | None) -> Question:
    text, file = wish.heading, None
    if len(wish.exact) > _LONGEST_SHOWN:
        file = File(f"request.{wish.language}", wish.exact.encode(errors="replace"))
        start = f"{wish.exact[: _LONGEST_SHOWN // 3]}\n…"
        text += (
            f". It is long, so the whole is in the attached file.\n{block(start, wish.language)}"
        )
    elif wish.exact:
        text += f":\n{block(wish.exact, wish.language)}"
    return Question(
        PERMISSION,
        text,
        (_ONCE, _TURN, _ALWAYS, _DENY) if lasting else (_ONCE, _TURN, _DENY),
        subject=hashlib.sha256(repr((wish.heading, wish.exact)).encode()).hexdigest(),
        details={"scope": list(vars(scope).values()), "lasting": lasting},
        file=file,
    )

"""Answering a decision. A button sends one of these commands, so both pass the same checks."""

from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.markdown import render
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.commands.interruptions import Interruptions
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.commands.projects import bound_project
from hydra_gateway.commands.revision_notes import RevisionNotes
from hydra_gateway.core.decisions import NO, REVISE, Decision, Decisions
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns, following
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.agent.shell_grants import commands_to_grant
from hydra_gateway.features.coding.sessions.rules import PREFIX, PermissionRules, RuleScope
from hydra_gateway.tools.workspace.projects import Projects


@command("ok", "[number] [choice]", summary="Say yes to a question", role=Role.GUEST)
def ok(
    request: Request,
    decisions: Decisions,
    revision_notes: RevisionNotes,
    interruptions: Interruptions,
    policy: OriginPolicy,
) -> str | None:
    """With no choice it takes the first. For a permission, the choices are `once`, `turn` and
    `always`."""
    words = request.words(most=2)
    decision = _decision(request, decisions, words)
    choice = words[0].lower() if words else decision.options[0].key
    if choice == REVISE and decision.takes_note:
        return revision_notes.await_note(request, decision)
    if not interruptions.takes(request, decision, choice):
        _answer(request, policy, decision, choice)
    return None


@command("no", "[number]", summary="Say no to a question", role=Role.GUEST)
def no(
    request: Request, decisions: Decisions, interruptions: Interruptions, policy: OriginPolicy
) -> None:
    decision = _decision(request, decisions, request.words(most=1))
    if not interruptions.takes(request, decision, NO):
        _answer(request, policy, decision, NO)


@command("revise", "<note>", summary="Say no, and say what to do instead", role=Role.GUEST)
def revise(
    request: Request,
    decisions: Decisions,
    turns: Turns,
    records: TurnRecords,
    revision_notes: RevisionNotes,
    interruptions: Interruptions,
    policy: OriginPolicy,
) -> str | None:
    """At a workflow's gate, it has the document rewritten with your note."""
    instead = request.as_turn()
    if revision_notes.takes(request):
        return None
    if (decision := _decision(request, decisions, [])).takes_note:
        revision_notes.answer(request, decision)
        return None
    asked_by = records.get(decision.turn_id or 0)
    if not interruptions.takes(request, decision, NO, request.text):
        _answer(request, policy, decision, NO, request.text)
    if not asked_by or asked_by.conversation != request.conversation:
        return None
    if asked_by.route is Route.WORKFLOW:
        return "Refused. The run goes on without your note: it takes notes only at its gates."
    if asked_by.route is Route.COMMAND:  # Words cannot go on with a command.
        turns.submit(instead)
    else:
        turns.put_first(following(asked_by, instead))
    return None


@command(
    "permissions",
    "[revoke <number>|allow <command> *]",
    summary="List or revoke what is always allowed",
    role=Role.OWNER,
    private=True,
    as_task=AsTask.BARE,
    widens_access=lambda words: words[:1] == ["allow"],
)
def permissions(
    request: Request, rules: PermissionRules, projects: Projects, conversations: Conversations
) -> Reply | str:
    """`allow docker compose *` lets this project's trusted code run that unasked and unconfined,
    with any arguments."""
    action, line = request.leading(["allow"])
    if action and line:
        project, commands = bound_project(request, projects, conversations), commands_to_grant(line)
        rules.add(RuleScope(str(project.path), Role.OWNER, PREFIX), commands, request.sender)
        return f"In {escape(project.name)}, {', '.join(map(code, commands))} now runs unasked."
    match [word.lower() for word in request.words(most=2)]:
        case ["revoke", which]:
            return "Revoked." if rules.remove(number(which)) else "There is no such rule."
        case [_, *_]:
            raise UsageError
    every = rules.all()
    lines = (
        f"{rule['id']}: {code(rule['subject'])} ({rule['kind']}, in "
        f"{escape(Path(rule['project']).name or 'every project')}, for {Role(rule['role']).word}s)"
        for rule in every
    )
    buttons = (Button(f"Revoke {r['id']}", f"/permissions revoke {r['id']}") for r in every[-20:])
    return Reply("\n".join(lines) or "Nothing is always allowed.", tuple(buttons))


def _decision(request: Request, decisions: Decisions, words: list[str]) -> Decision:
    """The one that the first word numbers, which is then taken off; else the only one here."""
    if words and words[0].removeprefix("#").isdecimal():
        decision = decisions.get(number(words.pop(0)))
        if not decision and request.role is Role.OWNER:
            raise TurnError("There is no question with that number. /inbox shows those that wait.")
        if not decision or not decision.is_for(request.accounts, request.role):
            raise TurnError("That question is not yours to answer.")
        if not decision.open:
            raise TurnError("That has already been settled.")
        if decisions.has_expired(decision):
            raise TurnError("That question has expired.")
        return decision
    if request.replied_decision and not request.pressed:
        return _decision(
            replace(request, replied_decision=None), decisions, [str(request.replied_decision)]
        )
    seen = [
        each
        for each in decisions.waiting()
        if each.is_for(request.accounts, request.role)
        and decisions.was_shown(each, request.address)
    ]
    # A word that was sent before the question was asked answers an earlier one.
    if len(seen) == 1 and not seen[0].by_number_only and request.sent_at + 1 >= seen[0].asked_at:
        return seen[0]
    if not seen:
        raise TurnError("Nothing here is waiting for your answer.")
    listed = (f"`/ok {each.id}` {escape(shorten(render(each.text).text, 70))}" for each in seen)
    raise TurnError("Say which, by its number:\n" + "\n".join(listed))


def _answer(
    request: Request, policy: OriginPolicy, decision: Decision, choice: str, note: str = ""
) -> None:
    for option in decision.options:
        if choice == option.key.lower():
            return policy.answer(request, decision, option, note)
    choices = ", ".join(
        f"`/ok {decision.id} {key}` ({escape(label)})" for key, label in decision.options
    )
    raise TurnError(f"The choices are {choices}.")

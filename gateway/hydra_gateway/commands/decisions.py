"""Answering a decision. A button sends one of these commands, so both pass the same checks."""

from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.markdown import render
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.commands.interruptions import Interruptions
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.commands.projects import bound_project
from hydra_gateway.commands.revision_notes import RevisionNotes
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, REVISE, Decision, Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.budgets.reports import SpendingReports
from hydra_gateway.features.budgets.scopes import Scope
from hydra_gateway.features.coding.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.rules import PREFIX, PermissionRules, RuleScope
from hydra_gateway.features.coding.shell_grants import commands_to_grant
from hydra_gateway.features.schedule import results
from hydra_gateway.features.schedule.results import TaskResults
from hydra_gateway.tools.workspace.projects import Projects

_MOST_SHOWN = 10


@command("ok", "[number] [choice]", summary="Say yes to a question", role=Role.GUEST)
def ok(
    request: Request,
    decisions: Decisions,
    revision_notes: RevisionNotes,
    interruptions: Interruptions,
    policy: OriginPolicy,
) -> str | None:
    """With no choice it takes the first. For a permission: `once`, `turn` or `always`."""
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


@command("revise", "<note>", summary="Say no, and what to do instead", role=Role.GUEST)
def revise(
    request: Request,
    decisions: Decisions,
    turns: Turns,
    records: TurnRecords,
    revision_notes: RevisionNotes,
    interruptions: Interruptions,
    policy: OriginPolicy,
) -> str | None:
    """At a workflow's gate, it has the artifact written again with your note."""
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
        turns.put_first(replace(instead, route=asked_by.route))
    return None


@command(
    "inbox",
    summary="Show everything that waits for you",
    role=Role.GUEST,
    everyday=True,
    private=True,
    as_task=AsTask.ALWAYS,
)
def inbox(
    request: Request,
    decisions: Decisions,
    access: Access,
    links: Links,
    outbox: Outbox,
    task_results: TaskResults,
    timing: Timing,
    facts: Facts,
    reports: SpendingReports,
    prewarmer: AgentPrewarmer,
) -> str:
    """Open questions from every conversation, with buttons that work here; what your scheduled
    tasks came to in the past day, or since you last looked; and today's spending."""
    now, is_owner = timing.now(), request.role is Role.OWNER
    waiting = [each for each in decisions.waiting() if each.is_for(request.accounts, request.role)]
    for decision in waiting[:_MOST_SHOWN]:
        decisions.show(decision, request.address)
    if not request.task_id:
        prewarmer.expect_answers(waiting[:_MOST_SHOWN])

    theirs = {*request.accounts, *(access.owner_conversations() if is_owner else ())}
    looked = f"inbox read by {request.sender}"
    runs = task_results.latest(
        facts.get(looked) or 0,
        lambda run: run.sender in theirs and run.role <= request.role,
    )
    facts.set(looked, now)
    for run in runs[:_MOST_SHOWN]:
        summary = results.summary(run, request.conversation, now)
        outbox.post(request.address, summary, notify=False)

    counts = (("Waiting for you", "oldest", len(waiting)), ("Task results", "newest", len(runs)))
    lines = [
        f"{name}: {count}." + (f" Here are the {end} {_MOST_SHOWN}." if count > _MOST_SHOWN else "")
        for name, end, count in counts
        if count
    ] or ["Nothing is waiting for you."]
    own = Scope.person(request.sender, links)
    spent = reports.status() if is_owner else f"Spent today: {reports.spending.today(own)}"
    return "\n".join((*lines, escape(spent)))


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
        if not decision or not decision.is_for(request.accounts, request.role):
            raise TurnError("That question is not yours to answer.")
        if not decision.open:
            raise TurnError("That has already been settled.")
        if decisions.has_expired(decision):
            raise TurnError("That question has expired.")
        return decision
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

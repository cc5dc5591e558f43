"""The one view of the day: each live task, the open questions, and what scheduled tasks came to."""

import asyncio
from pathlib import Path

from hydra_channels.escapes import escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.commands.project_watch import waiting_work
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import State
from hydra_gateway.core.turns.runner import queue_of
from hydra_gateway.features.budgets.reports import SpendingReports
from hydra_gateway.features.budgets.scopes import Scope
from hydra_gateway.features.coding.agent.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.projects.watches import ProjectWatches
from hydra_gateway.features.coding.session_states import SessionState, SessionStates, Stage
from hydra_gateway.features.schedule import results
from hydra_gateway.features.schedule.results import TaskResults
from hydra_gateway.tools.workspace.projects import Projects
from hydra_gateway.workflows.records import UNDER_WAY, RunRecords, RunState

_MOST_SHOWN = 10
_MOST_SESSIONS = 20
_STAGES = list(Stage)


@command(
    "inbox",
    summary="Show your tasks, and what waits for you",
    role=Role.GUEST,
    everyday=True,
    private=True,
    as_task=AsTask.ALWAYS,
)
async def inbox(
    request: Request,
    decisions: Decisions,
    access: Access,
    links: Links,
    outbox: Outbox,
    states: SessionStates,
    runs: RunRecords,
    task_results: TaskResults,
    timing: Timing,
    facts: Facts,
    reports: SpendingReports,
    prewarmer: AgentPrewarmer,
    projects: Projects,
    watches: ProjectWatches,
    progress: Progress,
) -> Reply:
    """It lists live coding tasks, open questions from every conversation, recent results of
    scheduled tasks, what /watch has found, and today's spending."""
    tasks = await _live_tasks(request, states, runs)
    now, is_owner = timing.now(), request.role is Role.OWNER
    waiting = [each for each in decisions.waiting() if each.is_for(request.accounts, request.role)]
    for decision in waiting[:_MOST_SHOWN]:
        decisions.show(decision, request.address)
    if not progress.turn.task_id:
        prewarmer.expect_answers(waiting[:_MOST_SHOWN])
    theirs = {*request.accounts, *(access.owner_conversations() if is_owner else ())}
    looked = f"inbox read by {request.sender}"
    ended = task_results.latest(
        facts.get(looked) or 0, lambda run: run.sender in theirs and run.role <= request.role
    )
    facts.set(looked, now)
    for run in ended[:_MOST_SHOWN]:
        summary = results.summary(run, request.conversation, now)
        outbox.post(request.address, summary, notify=False, turn_id=run.id)
    lines = [f"{escape(each.name)}: {each.stage}" for each in tasks]
    starts: list[Button] = []
    for path, watch in watches.all().items() if is_owner else ():
        found, offers = waiting_work(projects.at(path), watch)
        lines += found
        starts += offers
    counts = (("Waiting for you", "oldest", len(waiting)), ("Task results", "newest", len(ended)))
    lines += (
        f"{name}: {count}." + (f" Here are the {end} {_MOST_SHOWN}." if count > _MOST_SHOWN else "")
        for name, end, count in counts
        if count
    )
    own = Scope.person(request.sender, links)
    spent = reports.status() if is_owner else f"Spent today: {reports.spending.today(own)}"
    buttons = (
        Button(shorten(f"{each.button.label}: {each.name}", 48), each.button.command)
        for each in tasks
        if each.button
    )
    text = "\n".join((*(lines or ["Nothing is waiting for you."]), escape(spent)))
    return Reply(text, (*buttons, *starts))


async def _live_tasks(
    request: Request, states: SessionStates, runs: RunRecords
) -> list[SessionState]:
    """This conversation's, one for each session."""
    found: dict[object, SessionState] = {}
    under_way = runs.find(UNDER_WAY, conversation=request.conversation, most=_MOST_SESSIONS)
    for run in under_way if request.role is Role.OWNER else ():
        session = states.sessions.get(run.session_id)
        name = f"{session.name if session else Path(run.project or '').name} ({run.name})".strip()
        cancel = Button("Cancel", f"/cancel {run.id}")
        state = SessionState(Stage.WORKING, name, cancel)
        waits = run.state is RunState.WAITING
        found[run.session_id or run.name] = SessionState(Stage.NEEDS_YOU, name) if waits else state
    turns = states.records.open_in(request.conversation)
    for turn in sorted(turns, key=lambda turn: turn.state in (State.QUEUED, State.HELD)):
        if turn.route is Route.CODE and request.may_change(turn):
            found.setdefault(
                -turn.id if turn.aside and not turn.session_id else queue_of(turn),
                states.of_turn(turn),
            )
    busy = {*found, *(turn.session_id for turn in turns)}
    newest = states.sessions.of(request.conversation)[:_MOST_SESSIONS]
    places = [states.workplaces.of(each) for each in newest if each.id not in busy]
    resting = await asyncio.gather(
        *(states.at_rest(p) for p in places if p.project.is_open_to(request.role))
    )
    return sorted(
        (*found.values(), *filter(None, resting)), key=lambda each: _STAGES.index(each.stage)
    )

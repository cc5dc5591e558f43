"""Commands that list, inspect and steer the runs of workflows."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from hydra_channels.escapes import code, escape
from hydra_channels.protocol import Button, File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.workflows.lifecycle import RunLifecycle, with_grants
from hydra_gateway.workflows.records import RESUMABLE, UNDER_WAY, RunRecord, RunRecords, RunState
from hydra_gateway.workflows.run_reports import RunReports, as_json_lines, as_replay

_MOST_LISTED = 15
_ID = re.compile(r"\s*(?:run\s+)?[\"'“‘`<]?#?(\d{1,15})[\"'”’`>]?[.,:]?(?!\S)", re.IGNORECASE)
_ACTIONS = ("handoff", "trace", "replay", "resume", "budget", "grant")


@command("runs", summary="List the runs of workflows", role=Role.OWNER, as_task=AsTask.ALWAYS)
def runs(request: Request, records: RunRecords) -> Reply | str:
    """Those under way come first. A group sees only its own."""
    under_way, newest = _visible(request, records, UNDER_WAY), _visible(request, records, ())
    if not (listed := list({run.id: run for run in (*under_way, *newest)}.values())):
        return "No runs yet. /review, /draft, /build, /loop and /mission each start one."
    lines = (f"{run.title} · {run.state}" for run in listed[:_MOST_LISTED])
    buttons = (Button(f"Run {run.id}", f"/run {run.id}") for run in listed[:6])
    return Reply("\n".join(lines), tuple(buttons))


@command(
    "run",
    "[id] [trace|replay|resume|budget <n>|grant <commands>]",
    summary="Show or steer one run",
    role=Role.OWNER,
    as_task=AsTask.BARE,
)
async def run(
    request: Request,
    progress: Progress,
    database: Database,
    records: RunRecords,
    lifecycle: RunLifecycle,
    run_reports: RunReports,
    outbox: Outbox,
    policy: OriginPolicy,
) -> Reply | str | None:
    """By itself: its state, with a handoff document. `trace` lists what happened, and `replay`
    adds every prompt and answer; neither calls a model. A budget is `$5`, `40 calls` or `90 min`.
    `grant` lets its agents run exactly those shell commands unasked; `grant none` takes that back.
    """
    run_id, action, rest = _split(request)
    states = {"resume": RESUMABLE, "budget": RESUMABLE, "grant": RESUMABLE}.get(action, ())
    found = _one(request, records, run_id, states, f"/run {{}} {action} {rest}")
    if states:
        policy.check_run_change(request, found)
    match action, bool(rest):
        case "" | "handoff", False:
            progress.tell(Reply(file=_file(found, "handoff.md", run_reports.handoff(found))))
            return Reply(run_reports.summary(found), _buttons(found))
        case "trace" | "replay", False:
            events = run_reports.trace.of(found.id)
            if action == "trace":
                file = _file(found, "trace.jsonl", await asyncio.to_thread(as_json_lines, events))
            else:
                file = _file(found, "replay.md", await asyncio.to_thread(as_replay, found, events))
            if len(file.data) > (most := outbox.limits(request.address).upload_bytes):
                return f"That is over this app's limit of {most // 2**20} MB. Try `trace`."
            progress.tell(Reply(file=file))
            return f"{found.name}: {len(events)} events, from the store. No model was called."
        case "resume", False:
            if found.state is RunState.RUNNING:
                return f"{found.name} is not stopped. {run_reports.what_next(found)}"
            with database.transaction():
                lifecycle.resume(found, request.sender)
            return None
        case "budget", True:
            with database.transaction():
                found = records.change(found, limits=found.limits.changed(rest))
                if lifecycle.waits_for_budget(found):
                    lifecycle.resume(found, request.sender)
            return f"{found.name} may use {escape(str(found.limits))}."
        case "grant", True:
            granted = (
                [] if rest.lower().strip(" .") == "none" else with_grants(list(found.granted), rest)
            )
            records.change(found, granted=granted)
            return f"{found.name} may run unasked: {', '.join(map(code, granted)) or 'nothing'}."
    raise UsageError


@command("cancel", "[id]", summary="End a run for good, keeping its work", role=Role.OWNER)
def cancel(request: Request, records: RunRecords, lifecycle: RunLifecycle) -> str:
    run_id, rest = _numbered(request.text)
    if rest:
        raise UsageError
    states = UNDER_WAY if not run_id and _visible(request, records, UNDER_WAY) else RESUMABLE
    return lifecycle.cancel(_one(request, records, run_id, states, "/cancel {}"))


def _split(request: Request) -> tuple[int | None, str, str]:
    run_id, rest = _numbered(request.text)
    action, rest = replace(request, text=rest).leading(_ACTIONS)
    if run_id is None and action not in ("budget", "grant"):  # As in `/run resume 3`.
        run_id, rest = _numbered(rest)
    return run_id, action or "", rest


def _numbered(text: str) -> tuple[int | None, str]:
    found = _ID.match(text)
    return (int(found[1]), text[found.end() :].strip()) if found else (None, text.strip())


def _visible(request: Request, records: RunRecords, states: Sequence[RunState]) -> list[RunRecord]:
    if request.is_direct:
        return records.find(states)
    return records.find(states, conversation=request.conversation)


def _one(
    request: Request, records: RunRecords, run_id: int | None, states: Sequence[RunState], line: str
) -> RunRecord:
    """The run that a command means. `line` is the command as typed, with a place for the id."""
    if run_id is not None:
        found = records.get(run_id)
        if not found or not (request.is_direct or found.conversation == request.conversation):
            raise TurnError(f"There is no run {run_id} here. See /runs.")
        if states and found.state not in states:
            raise TurnError(f"{found.name} is {found.state}.")
        return found
    fitting = _visible(request, records, states or UNDER_WAY) or _visible(request, records, states)
    if len(fitting) == 1:
        return fitting[0]
    if not fitting:
        raise TurnError("No run fits that. See /runs.")
    choices = (f"{code(line.replace('{}', str(run.id), 1))} {run.title}" for run in fitting[:8])
    raise TurnError("Say which, by its number:\n" + "\n".join(choices))


def _file(run: RunRecord, name: str, text: str) -> File:
    return File(f"run-{run.id}-{name}", text.encode(errors="replace"))


def _buttons(run: RunRecord) -> tuple[Button, ...]:
    actions = {"Trace": f"/run {run.id} trace", "Replay": f"/run {run.id} replay"}
    if run.state in RESUMABLE:
        resume = {} if run.state is RunState.RUNNING else {"Resume": f"/run {run.id} resume"}
        actions |= resume | {"Cancel run": f"/cancel {run.id}"}
    return tuple(Button(*each) for each in actions.items())

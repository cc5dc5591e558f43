"""A run, as documents for people. All of it is read from the store, and no model is called."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

from hydra_channels.escapes import block, code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import sha256
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.turns.records import State, TurnRecords
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.workflows.records import RunRecord, RunRecords, RunState
from hydra_gateway.workflows.trace import PROMPT, REPLY, Event, Trace

_NEXT = {
    RunState.RUNNING: "It is running.",
    RunState.WAITING: "It waits for an answer, which /inbox shows.",
    RunState.STOPPED: "`/run {id} resume` takes it up where it was.",
    RunState.DONE: "It is done. Nothing is merged or pushed unless an owner has done so.",
    RunState.CANCELLED: "It was cancelled.",
}


def status_line(records: RunRecords) -> str | None:
    running, waiting = records.count(RunState.RUNNING), records.count(RunState.WAITING)
    return f"Runs: {running} running, {waiting} at a gate" if running or waiting else None


@frozen
class RunReports:
    records: RunRecords
    trace: Trace
    sessions: Sessions
    turns: TurnRecords
    decisions: Decisions

    def summary(self, run: RunRecord) -> str:
        lines = [
            f"**{run.title}**",
            f"{run.state.capitalize()}. {escape(run.limits.against(self.trace.used(run.id)))}.",
        ]
        if (session := self.sessions.get(run.session_id)) and session.branch:
            lines.append(f"Branch {code(session.branch)}.")
        if run.granted:
            lines.append(f"It may run unasked: {', '.join(map(code, run.granted))}.")
        return "\n".join((*lines, self.what_next(run)))

    def what_next(self, run: RunRecord) -> str:
        if run.state is RunState.FAILED:
            return run.how_to_retry
        if run.state is RunState.RUNNING and (turn := self.turns.get(run.turn_id or 0)):
            if any(each.open for each in self.decisions.of_turn(turn.id)):
                return _NEXT[RunState.WAITING]
            if turn.state is State.QUEUED and turn.wake_at:
                return "It is held, most likely by the day's budget. See /budget."
        return _NEXT[run.state].format(id=run.id)

    def handoff(self, run: RunRecord) -> str:
        """A document with enough for a person or another agent to take the work over."""
        session, steps = self.sessions.get(run.session_id), self.records.steps(run.id)
        place = [f"- Project: {code(run.project)}"] if run.project else []
        if session and session.branch:
            place.append(f"- Worktree: {code(session.directory)}, branch {code(session.branch)}")
        if run.base:
            place.append(f"- Its changes: `git diff {run.base[:12]}`")
        done = [
            f"- {code(step.key)}: {_gist(step.result)}".removesuffix(": ")
            for step in steps
            if step.finished and step.kind == "ask"
        ]
        events = self.trace.of(run.id, "answer", "artifact", "step failed", "notice")
        answers = [
            f"- {code(each.key or 'budget or retry')}: {each.details['choice']} {each.text}".strip()
            for each in events
            if each.kind == "answer"
        ]
        troubles = [f"- {each.text}" for each in events if each.kind in ("step failed", "notice")]
        newest = {each.details["name"]: each.text for each in events if each.kind == "artifact"}
        sections = {
            "Goal": "\n\n".join(filter(None, (run.request, run.quoted))),
            "Where it stands": f"{self.summary(run)}\n\n{run.outcome}",
            "Where the work is": "\n".join(place),
            "Finished steps": "\n".join(done),
            "What the owner answered": "\n".join(answers),
            "What went wrong": "\n".join(troubles),
            **{f"Artifact: {name}": text for name, text in newest.items()},
        }
        body = (f"## {heading}\n\n{text.strip()}" for heading, text in sections.items() if text)
        return "\n\n".join((f"# Handoff of {run.name}", *body)) + "\n"


def as_json_lines(events: list[Event]) -> str:
    """The trace as JSON lines. Prompts and replies are hashes; the replay has their words."""
    lines = []
    for event in events:
        fields = {name: value for name, value in asdict(event).items() if value or name == "cost"}
        if event.kind in (PROMPT, REPLY, "artifact"):
            fields |= {"text": None, "sha256": sha256(event.text), "characters": len(event.text)}
        if event.kind != REPLY:
            del fields["cost"]
        lines.append(json.dumps(fields | {"at": _time(event)}, ensure_ascii=False))
    return "\n".join(lines) + "\n"


def as_replay(run: RunRecord, events: list[Event]) -> str:
    sections = [f"# Replay of {run.name}\n\nRead from the store. No model was called."]
    for event in events:
        if event.kind != "step":
            about = {"model": event.model, "tier": event.tier, **event.details}
            facts = ", ".join(
                f"{name} {code(str(value))}" for name, value in about.items() if value
            )
            heading = f"## {_time(event)} {event.kind} {escape(event.key)}".strip()
            text = block(event.text) if event.text else ""
            sections.append("\n\n".join(filter(None, (heading, facts, text))))
    return "\n\n".join(sections) + "\n"


def _gist(result: object) -> str:
    summary = result.get("summary") if isinstance(result, dict) else None
    return " ".join(summary.split()) if isinstance(summary, str) else ""


def _time(event: Event) -> str:
    return datetime.fromtimestamp(event.at, UTC).isoformat(timespec="milliseconds")

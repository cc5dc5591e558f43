"""A run's changes of state. Each segment between two gates is one turn, beside the queue."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra_channels.escapes import code, escape
from hydra_channels.protocol import File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, channel_of, place_of
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.questions import TurnQuestions
from hydra_gateway.core.turns.queue import MOST_OPEN_TURNS, Turns
from hydra_gateway.core.turns.records import OPEN, State, Turn, TurnRecords
from hydra_gateway.features.coding.agent.shell_grants import (
    MOST_GRANTED,
    commands_to_grant,
    exceeds_grant_limit,
)
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.records import RUN, UNDER_WAY, RunRecord, RunRecords, RunState
from hydra_gateway.workflows.trace import Event, Trace

GATE = "gate"
BEHIND = "behind"
"""The detail of a gate that opens by itself when the run with this id has ended."""
RESTART = Option("restart", "Start again")
CANCEL = Option(NO, "Cancel")
_TERMS = re.compile(r"\n[ \t]*[/!]run[ \t]+(grant|budget)\b([^\n]*+)\s*\Z", re.IGNORECASE)


@dataclass
class Halt(Exception):
    """Parks the run on a question. It rises through the workflow, which must let it pass."""

    text: str
    options: tuple[Option, ...]
    key: str = ""
    """The gate's step, which the answer goes to. Without one, any answer just runs it again."""
    subject: str = ""
    file: File | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class RunLifecycle:
    """Starts, parks, resumes and ends runs. Call its methods in a transaction."""

    _records: RunRecords
    _trace: Trace
    _turns: Turns
    _turn_records: TurnRecords
    _endings: TurnEndings
    _questions: TurnQuestions
    _decisions: Decisions
    _access: Access
    _links: Links
    _outbox: Outbox
    _sessions: Sessions
    _timing: Timing
    listeners: list[Callable[[RunRecord], None]] = field(default_factory=list)
    """Each is told when a run is done, has failed or is cancelled, in that transaction."""

    def __post_init__(self) -> None:
        self._decisions.on_answer(GATE, self._answered)
        self._endings.listeners.append(self._turn_ended)

    def start(self, workflow: str, turn: Turn, limits: Limits, **options: object) -> str | None:
        """Start a run for the request in `turn`. Returns what to say if that starts no run."""
        if turn.task_id and (earlier := self._records.find(UNDER_WAY, task_id=turn.task_id)):
            self._records.change(earlier[0], skip_told=True)
            news = f"Task {turn.task_id} is skipped until {earlier[0].name} has ended. See /inbox."
            return None if earlier[0].skip_told else news
        request, limits, granted = without_terms(turn.text, limits, turn.details.granted)
        who, now = (turn.conversation, turn.address, turn.sender), self._timing.now()
        run = RunRecord(workflow, *who, request, turn.quoted, limits, now, options, granted)
        run = replace(run, task_id=turn.task_id, session_id=turn.session_id)
        run = self._records.add(replace(run, project=turn.details.project))
        self._trace.add(Event(run.id, "started", text=run.request, details=options))
        run = self._submit(run, replace(turn, text=run.request))
        self._records.change(run, first_turn=run.turn_id)
        return None

    def park(self, run: RunRecord, turn: Turn, halt: Halt) -> None:
        question = Question(
            GATE,
            self._labelled(run, f"**{run.name}** · {halt.text}"),
            (*halt.options, CANCEL),
            halt.subject,
            {RUN: run.id, "key": halt.key, **halt.details},
            by_number_only=bool(run.task_id),
            file=halt.file,
        )
        number = self._decisions.ask(
            question, self._questions.audience(turn, question), shown_for=turn.id
        )
        self._trace.add(Event(run.id, GATE, halt.key, halt.text, {"sha256": halt.subject}))
        self._records.change(run, state=RunState.WAITING, decision_id=number, outcome=halt.text)
        if (ahead := self._records.get(halt.details.get(BEHIND, 0))) and ahead.ended_at:
            self._release_waiting(ahead)

    def finish(self, run: RunRecord, result: Reply) -> None:
        labelled = replace(result, text=self._labelled(run, result.text))
        self._outbox.post(run.address, labelled, turn_id=run.turn_id)
        session = self._sessions.get(run.session_id)
        if session and not run.task_id and not self._sessions.current(run.conversation):
            self._sessions.enter(session, run.conversation)  # So that /diff and /pr find it.
        self._end(run, RunState.DONE, result.text)

    def resume(self, run: RunRecord, sender: str) -> None:
        """Resume a run. A gate that it waits at is asked again, if it still applies."""
        self._decisions.withdraw(run.decision_id or 0, "No longer needed.")
        self._go_on(self._follow(run, sender))

    def waits_for_budget(self, run: RunRecord) -> bool:
        decision = self._decisions.get(run.decision_id or 0)
        return bool(decision and decision.open and "limits" in decision.details)

    def cancel(self, run: RunRecord) -> str:
        self._decisions.withdraw(run.decision_id or 0, "The run was cancelled.")
        self._end(run, RunState.CANCELLED, "Cancelled.")
        if (turn := self._turn_records.get(run.turn_id or 0)) and turn.state in OPEN:
            self._turns.stop(turn)
        session = self._sessions.get(run.session_id)
        kept = f" Its work is kept on {code(session.branch)}." if session and session.branch else ""
        return f"{run.name} is cancelled.{kept if run.base else ''}"

    def label(self, run: RunRecord) -> str:
        """Its project and session in a few words, as far as it has them."""
        session = self._sessions.get(run.session_id)
        return escape(session.name if session else Path(run.project or "").name)

    def _labelled(self, run: RunRecord, text: str) -> str:
        return f"{label}. {text}" if (label := self.label(run)) else text

    def _tell(self, run: RunRecord, news: str) -> None:
        self._outbox.post(run.address, self._labelled(run, news), notify=False, turn_id=run.turn_id)

    def _follow(self, run: RunRecord, sender: str) -> RunRecord:
        """Move a run to the app that its owner answered in. One in a group stays there."""
        access, links = self._access, self._links
        is_direct = not place_of(run.address)
        if is_orphan := access.role(run.sender) is not Role.OWNER:
            run = self._records.change(run, sender=sender, granted=[])
        if (is_orphan and is_direct) or not access.is_enabled(run.address, by_settings=True):
            # Whoever reads along there may no longer do so.
            home = links.home(sender)
            if session := self._sessions.get(run.session_id):
                self._sessions.change(session, conversation=home)
            return self._records.change(run, conversation=home, address=sender)
        is_theirs = is_direct and sender in links.accounts(run.sender)
        if is_theirs or channel_of(run.address) not in access.channels:
            return self._records.change(run, address=sender)
        return run

    def _go_on(self, run: RunRecord) -> RunRecord:
        words = "" if run.project else run.request  # They may name the project.
        who = (run.conversation, run.address, run.sender, Role.OWNER)
        return self._submit(run, Turn(*who, words, self._timing.now()))

    def _submit(self, run: RunRecord, turn: Turn) -> RunRecord:
        details = replace(turn.details, run=run.id, project=run.project, label=self.label(run))
        turn = replace(turn, route=Route.WORKFLOW, aside=True, details=details)
        turn = self._turns.submit(replace(turn, task_id=run.task_id, session_id=run.session_id))
        return self._records.change(
            run,
            state=RunState.RUNNING,
            turn_id=turn.id,
            decision_id=None,
            outcome="",
            ended_at=None,
        )

    def _end(self, run: RunRecord, state: RunState, outcome: str) -> None:
        now = self._timing.now()
        run = self._records.change(run, state=state, outcome=outcome, ended_at=now)
        self._trace.add(Event(run.id, state, text=outcome))
        if state is not RunState.STOPPED:
            for listener in self.listeners:
                listener(run)
            self._release_waiting(run)

    def _release_waiting(self, ended: RunRecord) -> None:
        if not ended.base:
            return
        for run in self._records.find((RunState.WAITING,), session_id=ended.session_id)[::-1]:
            gate = self._decisions.get(run.decision_id or 0)
            has_room = len(self._turn_records.open_in(run.conversation)) < MOST_OPEN_TURNS
            is_heard = self._access.is_enabled(run.address, by_settings=True)
            may_go = has_room and is_heard and self._access.role(run.sender) is Role.OWNER
            if gate and gate.details.get(BEHIND) == ended.id and may_go:
                self._decisions.withdraw(gate.id, f"{ended.name} has ended.")
                self._go_on(run)

    def _answered(self, decision: Decision) -> None:
        run, sender = self._records.get(decision.details[RUN]), decision.answered_by
        if not (run and sender and run.decision_id == decision.id):
            return
        run = self._follow(run, sender)
        key, verdict = decision.details["key"], [decision.answer, decision.note]
        said = {"choice": decision.answer, "by": sender, "sha256": decision.subject}
        self._trace.add(Event(run.id, "answer", key, decision.note, said))
        if decision.answer == NO:
            self._tell(run, self.cancel(run))
            return
        if decision.answer == RESTART.key:
            self._end(run, RunState.CANCELLED, "Started again as another run.")
            now = self._timing.now()
            run = self._records.add(replace(run, session_id=None, base=None, created_at=now))
        elif key:
            self._records.put_step(
                run.id, key, GATE, verdict, finished=False, sha256=decision.subject
            )
        if limits := decision.details.get("limits"):
            run = self._records.change(run, limits=Limits(*limits))
        self._go_on(run)

    def _turn_ended(self, before: Turn, after: Turn) -> None:
        if after.route is not Route.WORKFLOW or after.state in OPEN:
            return
        run = self._records.get(after.details.run or 0)
        if not run or run.turn_id != after.id or run.state is not RunState.RUNNING:
            return
        if after.state is State.FAILED:
            self._end(run, RunState.FAILED, run.outcome or "It failed.")
            if not run.outcome:  # Otherwise its runner has said what to do.
                news = f"{run.name} could not go on. {run.how_to_retry}"
                self._tell(run, news)
        else:
            self._end(run, RunState.STOPPED, "Stopped.")
            news = f"{run.name} is stopped. `/run {run.id} resume` takes it up where it was."
            self._tell(run, news)


def without_terms(
    text: str, limits: Limits, granted: Sequence[str]
) -> tuple[str, Limits, Sequence[str]]:
    """Takes closing `/run grant` and `/run budget` lines off a request, and applies them.

    They are spelled as commands because prose can end in "Budget: $5,000".
    """
    while terms := _TERMS.search(text, max(0, len(text) - 2 * MOST_GRANTED)):
        text = text[: terms.start()]
        if terms[1].lower() == "grant":
            granted = with_grants(list(granted), terms[2])
        else:
            limits = limits.changed(terms[2])
    return text.strip(), limits, granted


def with_grants(granted: list[str], line: str) -> list[str]:
    together = list(dict.fromkeys((*granted, *commands_to_grant(line))))
    if exceeds_grant_limit(together):
        raise TurnError(f"Grants can have {MOST_GRANTED:,} characters in all.")
    return together

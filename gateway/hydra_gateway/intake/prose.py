"""What a message with no command is: a note, an answer, a question about a plan, or new work."""

import re
from dataclasses import replace

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.parser import Invocation
from hydra_gateway.commands.plain_words import command_meant
from hydra_gateway.commands.revision_notes import RevisionNotes
from hydra_gateway.core.decisions import Decision, Decisions
from hydra_gateway.core.routing import Route
from hydra_gateway.core.routing.questions import is_question
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords, clipped
from hydra_gateway.features.coding.stored_names import AGENT_QUESTION, PLAN, PLAN_OF
from hydra_gateway.tools.forges.mentions import issue_in
from hydra_gateway.tools.workspace.projects import Projects, named_in
from hydra_gateway.workflows.records import RUN, RunRecords

_YES = re.compile(
    r"\W{0,3}(yes|y|yep|yeah|yup|ok(ay)?|sure|go( ahead| on)?|do it|👍)(,? please)?\W{0,9}", re.I
)
_NO = re.compile(r"\W{0,3}(no|n|nope|nah|don['’]?t|👎)(,? thanks)?\W{0,9}", re.I)
# A yes to any other kind may cross the sandbox, push, merge or let someone in.
_AGREED_BY_A_WORD = (
    "resume",
    "undo",
    "turn limit",
    "budget",
    "gate",
    "plan",
    "schedule",
    "note",
    "forget",
)
_RUNS_CODE = "run"
_LONGEST_DOCUMENT = 30_000


@frozen
class Prose:
    turns: Turns
    records: TurnRecords
    decisions: Decisions
    runs: RunRecords
    revision_notes: RevisionNotes
    projects: Projects

    def as_command(self, request: Request) -> str | None:
        """The command that a bare yes or no stands for, if a question waits for one."""
        said = "ok" if _YES.fullmatch(request.text) else "no" if _NO.fullmatch(request.text) else ""
        if not said or request.task_id or request.attachments:
            return None
        if not (asked := self._just_asked(request)) or all(d.kind == AGENT_QUESTION for d in asked):
            return None
        if len(asked) > 1:
            return f"/{said}"  # Which asks which.
        first = asked[0].options[0]
        if said == "ok" and (asked[0].kind not in _AGREED_BY_A_WORD or first.key == _RUNS_CODE):
            raise TurnError(
                "A typed yes is not enough for that. "
                f"Tap [{escape(first.label)}], or send `/ok {asked[0].id}`."
            )
        return f"/{said} {asked[0].id}"

    def take(self, request: Request) -> Invocation | None:
        """Make a turn or a note of it, or return the command that its words stand for."""
        meant = command_meant(request) or self._issue_elsewhere(request)
        if (asked := self._agent_question(request)) and (request.reply_to or not meant):
            self.revision_notes.answer(request, asked)
        elif is_question(request.text) and (plan := self._open_plan(request)):
            details = replace(request.details, target=Target(int(plan.subject), chosen=True))
            self.turns.submit(replace(request, details=details).as_turn(Route.CODE))
        elif is_question(request.text) and (about := self._plan_or_result(request)):
            quoted, is_at_a_gate = about
            route = Route.CHAT if is_at_a_gate else None
            self.turns.submit(replace(request, quoted=quoted).as_turn(route))
        elif self._is_for_another_session(request) or not self.revision_notes.takes(request):
            if meant:
                return meant
            is_a_sessions = request.details.target and request.details.target.chosen
            self.turns.submit(request.as_turn(Route.CODE if is_a_sessions else None))
        return None

    def _issue_elsewhere(self, request: Request) -> Invocation | None:
        """An issue of a named project begins a task there, whichever project is current."""
        details, (_, is_the_task) = request.details, issue_in(request.text) or (None, False)
        if not is_the_task or request.task_id or request.chosen_session or details.piece:
            return None
        named = named_in(request.text, self.projects.open_to(request.role))
        is_elsewhere = named and details.project not in (None, *(str(p.path) for p in named))
        return Invocation("new", request.text) if is_elsewhere else None

    def _is_for_another_session(self, request: Request) -> bool:
        """Whether it replies to some other session than the one that awaits a note."""
        awaited = self.revision_notes.awaited_from(request) if request.chosen_session else None
        if not awaited or request.replied_decision:
            return False
        asker = self.records.get(awaited.turn_id or 0) or self.runs.get(awaited.details.get(RUN, 0))
        return bool(asker and asker.session_id != request.chosen_session)

    def _agent_question(self, request: Request) -> Decision | None:
        """The one that a message replies to, or is its person's first word since."""
        asked = [] if request.task_id else self._just_asked(request, AGENT_QUESTION)
        if len(asked) != 1 or request.reply_to:
            return asked[0] if len(asked) == 1 else None
        newest, turn = self.records.newest_in(request.conversation), asked[0].turn_id
        is_next = newest and (newest.id == turn or newest.sent_at + 1 < asked[0].asked_at)
        # After another session's result, the words may as well be about that.
        is_next = is_next and self.records.last_ended_at(request.conversation) <= asked[0].asked_at
        is_theirs = request.is_direct and not (request.attachments or request.quoted)
        return asked[0] if is_next and is_theirs else None

    def _open_plan(self, request: Request) -> Decision | None:
        """The card of /plan that the sender is looking at, unless they name another session."""
        asked = [] if request.task_id else self._just_asked(request, PLAN)
        is_aimed = request.details.target and request.details.target.chosen and not request.reply_to
        return asked[0] if len(asked) == 1 and not is_aimed else None

    def _just_asked(self, request: Request, kind: str | None = None) -> list[Decision]:
        """Not a question that later talk has left behind: the word may be about that talk."""
        theirs = [
            each
            for each in self.decisions.waiting(kind)
            if each.is_for(request.accounts, request.role)
            and self.decisions.was_shown(each, request.address)
            and request.sent_at + 1 >= each.asked_at
        ]
        if request.reply_to or not theirs:
            return [each for each in theirs if each.id == request.replied_decision]
        newest = self.records.newest_in(request.conversation)
        talked_at = newest.ended_at if newest and newest.route is not Route.WORKFLOW else None
        ends_it = [d for d in theirs if newest and d.details.get(PLAN_OF) == newest.id]
        return ends_it + [
            d
            for d in theirs
            if d not in ends_it and not d.by_number_only and d.asked_at >= (talked_at or 0)
        ]

    def _plan_or_result(self, request: Request) -> tuple[str, bool] | None:
        """That of the run which the sender is looking at, and whether it still waits at a gate."""
        gate = self.decisions.get(request.replied_decision or 0)
        if request.task_id or (request.reply_to and not gate):
            return None
        newest = None if gate else self.records.newest_in(request.conversation)
        number = gate.details.get(RUN) if gate else newest and newest.details.run
        if request.role is not Role.OWNER or not (run := self.runs.get(number or 0)):
            return None
        gate = self.decisions.get(run.decision_id or 0)
        document = self.decisions.document(gate) if gate else ""
        text = f"{run.name}, for: {run.request}\n\n{run.outcome}\n\n{document}".strip()
        return (clipped(text, _LONGEST_DOCUMENT), bool(gate)) if run.outcome else None

"""Plans: a coding turn that changes nothing, and the card from which the work is started."""

import asyncio
import re
from dataclasses import replace

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.decisions import NO, REVISE, Decision, Decisions, Option, Question
from hydra_gateway.core.routing import Route
from hydra_gateway.core.routing.questions import is_question
from hydra_gateway.core.turns.details import Target, TurnDetails
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.coding.stored_names import PLAN, PLAN_OF

_TURNS = "turns"
ONLY_PLAN = (
    "For this message, only plan: read what you need, and change nothing. End with the whole "
    "plan, as a few numbered steps that name the files, and any risk. The user then starts it "
    "with a button."
)
ONLY_ANSWER = (
    "This message is a question about your plan, which has not been started. Answer it, and change "
    "nothing. Do not repeat the plan. If your answer alters it, say how."
)
_OPTIONS = (Option("go", "Go"), Option(REVISE, "Revise"), Option(NO, "Cancel"))
_CUT_SHORT = (State.FAILED, State.STOPPED, State.STEERED, State.REMOVED)
_WHAT_NEXT = "Tap Go, or say what to change."
_PLAN_FIRST = re.compile(
    r"(?:^|[.,;:!(\n] ?|\b(?:but|and) )(?:please |just )?(?:make a |show me a )?"
    r"plan (?:it |this )?first(?:,? please)?(?: ?[.,;:!)\n–—]| -|$)",
    re.IGNORECASE,
)


def asks_for_a_plan(turn: Turn) -> bool:
    return turn.details.plan or bool(_PLAN_FIRST.search(turn.text.strip()))


class Plans:
    def __init__(
        self,
        decisions: Decisions,
        records: TurnRecords,
        turns: Turns,
        endings: TurnEndings,
        sessions: Sessions,
        checkpoints: Checkpoints,
        timing: Timing,
    ) -> None:
        self._decisions, self._records, self._turns = decisions, records, turns
        self._sessions, self._checkpoints, self._timing = sessions, checkpoints, timing
        decisions.on_answer(PLAN, self._answered)
        endings.listeners.append(self._turn_ended)

    def is_planning(self, place: Workplace, progress: Progress) -> bool:
        """Until [Go] or [Cancel], a further message revises the plan, unless it is a question."""
        turn = progress.turn
        if not (earlier := self._open(place)):
            return asks_for_a_plan(turn)
        if turn.details.plan or not is_question(turn.text):
            progress.note(details=replace(turn.details, plan=True))
            for decision in earlier:
                self._decisions.withdraw(decision.id, "Being revised.")
        return True

    def is_open(self, place: Workplace) -> bool:
        """In a turn that `is_planning`, that makes it a question about the plan."""
        return bool(self._open(place))

    async def offer(self, place: Workplace, progress: Progress, *, was_a_question: bool) -> None:
        """The turn does not wait for the answer, so the session is free meanwhile."""
        turn, earlier = progress.turn, self._open(place)
        talk = earlier[-1].details[_TURNS] if earlier else []
        opening = "The plan is still open." if earlier else "That is the plan."
        text = f"{opening} Nothing has been changed."
        # An agent that keeps its own tools may have acted unasked.
        if checkpoint := self._checkpoints.of_turn(place.session.id, turn.id):
            now = await asyncio.to_thread(place.in_git().snapshot)
            if now.tree != checkpoint.before.tree:
                await self._checkpoints.undo(place, checkpoint, now)
                self._sessions.tell_agent(place.session, "Your edits while planning were undone.")
                text = f"{opening} The agent edited files meanwhile, which I have undone."
        if was_a_question and not earlier:  # Its card was answered meanwhile.
            return
        if not progress.shown_text.answer:
            raise TurnError("The agent ended without a plan. Send the task again with more detail.")
        progress.finish_text()
        details, subject = {PLAN_OF: turn.id, _TURNS: [*talk, turn.id]}, str(place.session.id)
        for decision in earlier:
            self._decisions.withdraw(decision.id, "Asked again below.")
        question = Question(
            PLAN,
            turn.labelled(f"{text} {_WHAT_NEXT}"),
            _OPTIONS,
            subject,
            details,
            turn.role,
            turn.sender,
        )
        self._decisions.ask(question, [turn.address], shown_for=turn.id)
        progress.ends_with_a_question = True

    def _turn_ended(self, _: Turn, turn: Turn) -> None:
        """Offer a plan again whose revision came to nothing."""
        if not (turn.details.plan and turn.state in _CUT_SHORT):
            return
        session = self._sessions.get(turn.session_id)
        last = self._decisions.latest(PLAN, str(turn.session_id))
        if not (session and last) or last.open or last.answer not in (None, REVISE):
            return
        planned = self._records.get(last.details[PLAN_OF])
        if session.removed or not planned:
            return
        text = planned.labelled(f"The plan was not revised, so it stands as it was. {_WHAT_NEXT}")
        question = Question(
            PLAN, text, _OPTIONS, last.subject, last.details, last.role, last.sender
        )
        self._decisions.ask(question, [planned.address], shown_for=planned.id)

    def _open(self, place: Workplace) -> list[Decision]:
        return [d for d in self._decisions.waiting(PLAN) if d.subject == str(place.session.id)]

    def _as_discussed(self, decision: Decision) -> str:
        """The plan and the questions since, as an answer may have altered it."""
        plan, *later = filter(None, map(self._records.get, decision.details[_TURNS]))
        talk = (f"Asked since: {each.text}\nAnswered: {each.answer}" for each in later)
        return "\n\n".join((plan.answer, *talk))

    def _answered(self, decision: Decision) -> None:
        if decision.answer == NO:
            return
        planned = self._records.get(decision.details[PLAN_OF])
        if not planned or not (session := self._sessions.get(planned.session_id)):
            raise TurnError("That plan's session is gone. Ask for it again with /plan.")
        details = TurnDetails(
            project=session.project,
            target=Target(session.id, chosen=True),
            plan=decision.answer == REVISE,
        )
        turn = Turn(
            planned.conversation,
            planned.address,
            planned.sender,
            planned.role,
            decision.note or "Planning is over. Carry out that plan.",
            self._timing.now(),
            route=Route.CODE,
            quoted=self._as_discussed(decision),
            vouched=planned.vouched,
            details=details,
            session_id=session.id,
        )
        self._turns.submit(turn)

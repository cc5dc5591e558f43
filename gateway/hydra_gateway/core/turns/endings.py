"""How a turn leaves the running state. Each ending is stored together with what it shows."""

from collections.abc import Callable
from dataclasses import field, replace

from hydra_channels.escapes import verbatim
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox, well_formed
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.questions import TurnQuestions
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.runner import ROUTES, Interrupted

RESUME = "resume"
RESUME_OPTION, LEAVE = Option(RESUME, "Resume"), Option(NO, "Leave it")


@frozen
class TurnEndings:
    """Stores each way in which a turn stops running.

    Call these in a transaction. `progress` is None for a turn that is not running in this process.
    """

    database: Database
    records: TurnRecords
    outbox: Outbox
    decisions: Decisions
    questions: TurnQuestions
    access: Access
    redactor: Redactor
    timing: Timing
    option_sources: list[Callable[[Turn, Interrupted], Interrupted]] = field(default_factory=list)
    """Each lets a feature offer more than [Resume] and [Leave it] on an interrupted turn."""
    listeners: list[Callable[[Turn, Turn], None]] = field(default_factory=list)
    """Each is told of a turn, before and after, in the transaction in which it stops running."""

    def done(self, progress: Progress, card: Reply | None) -> None:
        turn, answer = progress.turn, progress.shown_text.answer
        assert turn.route
        self._close(turn, progress, State.DONE)
        # An edit makes no sound, so work that was shown silently ends with a message that does.
        was_long = progress.asked or turn.task_id or progress.seconds >= self.timing.long_work
        announces_end = ROUTES[turn.route].announces_end and not progress.ends_with_a_question
        if not card and announces_end and (was_long or not answer):
            card = Reply(f"Done in {duration(max(1, progress.seconds))}. {progress.price}".strip())
        if card:
            card = replace(card, text=turn.labelled(card.text)) if card.text else card
            self.outbox.post(turn.address, card, turn_id=turn.id)
        self._copy(turn, Reply(verbatim(answer)), card)

    def failed(self, turn: Turn, progress: Progress | None, explanation: str) -> None:
        self._close(turn, progress, State.FAILED)
        explanation = turn.labelled(explanation)
        self.outbox.post(turn.address, explanation, turn_id=turn.id)
        self._copy(turn, Reply(explanation))

    def stopped(self, turn: Turn, progress: Progress | None, state: State) -> None:
        said_something = bool(progress and progress.shown_text.answer)
        self._close(turn, progress, state, "*Stopped here.*" if said_something else "")

    def interrupted(self, turn: Turn, progress: Progress | None, interrupted: Interrupted) -> None:
        self._close(turn, progress, State.INTERRUPTED)
        for add_options in self.option_sources:
            interrupted = interrupted if interrupted.options else add_options(turn, interrupted)
        options = interrupted.options or (RESUME_OPTION, LEAVE)
        question = Question(
            RESUME,
            turn.labelled(str(interrupted)),
            options,
            "",
            interrupted.details,
            turn.role,
            turn.sender,
        )
        self.decisions.ask(question, self.questions.audience(turn, question), turn.id)

    def parked(self, turn: Turn, progress: Progress | None) -> None:
        # The answer may have come while the turn was winding down.
        unanswered = any(each.open for each in self.decisions.of_turn(turn.id))
        state = State.WAITING if unanswered else State.QUEUED
        self._store(turn, progress, state, rank=turn.rank - 1)

    def handed_over(self, progress: Progress, route: Route | None) -> None:
        turn = progress.turn
        self._store(turn, progress, State.QUEUED, route=route, unsure=False)

    def _copy(self, turn: Turn, *replies: Reply | None) -> None:
        """Repeat the result where a handoff asked for it."""
        target = self.records.copy_target(turn.id)
        if target and self.access.role(target, vouched=True) > Role.STRANGER:
            for reply in replies:
                if reply and reply.text:
                    self.outbox.post(target, reply, turn_id=turn.id)

    def _close(self, turn: Turn, progress: Progress | None, state: State, note: str = "") -> None:
        self._store(turn, progress, state, note, ended_at=self.timing.now())
        if turn.begun or not progress or progress.asked:
            for decision in self.decisions.of_turn(turn.id):
                self.decisions.withdraw(decision.id, "No longer needed.")

    def _store(
        self, turn: Turn, progress: Progress | None, state: State, note: str = "", **changes: object
    ) -> None:
        if progress:
            shown, said = progress.shown_text.finished(note), progress.shown_text.answer
            changes |= vars(progress.usage)
            self.database.after_commit(lambda: setattr(progress, "over", True))
        else:
            said = self.outbox.text_shown(turn.post_id) if turn.post_id else ""
            shown = Reply(verbatim(said), footer=turn.details.label if said else "")
        if turn.post_id:
            self.outbox.rewrite(turn.address, turn.post_id, shown)
        if turn.notice_id:
            self.outbox.rewrite(turn.address, turn.notice_id, Reply())
        answer = well_formed(self.redactor.clean(f"{turn.answer}\n\n{said}".strip()))
        changed = self.records.change(
            turn, state=state, answer=answer, post_id=None, notice_id=None, **changes
        )
        for listener in self.listeners:
            listener(turn, changed)

"""How a turn leaves the running state. Each ending is stored together with what it shows."""

from hydra_gateway.decisions import NO, Option, Question
from hydra_gateway.delivery.outbox import well_formed
from hydra_gateway.delivery.post import Reply
from hydra_gateway.routing import Route
from hydra_gateway.timing import duration
from hydra_gateway.turns.progress import Ledger, Progress
from hydra_gateway.turns.records import State, Turn

RESUME = "resume"
_RESUME_OPTIONS = (Option(RESUME, "Resume"), Option(NO, "Leave it"))


class Ending:
    """For one turn, with its progress if it is running in this process. Use in a transaction."""

    def __init__(self, ledger: Ledger, turn: Turn, progress: Progress | None = None) -> None:
        self._ledger, self._progress = ledger, progress
        self._turn = progress.turn if progress else turn

    def done(self, card: Reply | None) -> None:
        progress = self._progress
        assert progress
        self._close(State.DONE)
        # An edit makes no sound, so work that was shown silently ends with a message that does.
        was_long = progress.asked or progress.seconds >= self._ledger.timing.long_work
        if not card and progress.turn.begun and (was_long or not progress.narration.answer):
            cost = f" ${progress.cost:.2f}" if progress.cost and progress.cost >= 0.005 else ""
            card = Reply(f"Done in {duration(max(1, progress.seconds))}.{cost}")
        if card:
            self._ledger.outbox.post(self._turn.conversation, card)

    def failed(self, explanation: str) -> None:
        self._close(State.FAILED)
        self._ledger.outbox.post(self._turn.conversation, explanation)

    def stopped(self, state: State = State.STOPPED) -> None:
        said_something = bool(self._progress and self._progress.narration.answer)
        self._close(state, "*Stopped here.*" if said_something else "")

    def interrupted(self, explanation: str) -> None:
        self._close(State.INTERRUPTED)
        turn = self._turn
        question = Question(
            RESUME, explanation, _RESUME_OPTIONS, role=turn.role, sender=turn.sender
        )
        self._ledger.decisions.ask(question, [turn.conversation], turn.id)

    def parked(self) -> None:
        # The answer may have come while the turn was winding down.
        unanswered = any(each.open for each in self._ledger.decisions.of_turn(self._turn.id))
        self._store(State.WAITING if unanswered else State.QUEUED, rank=self._turn.rank - 1)

    def handed_over(self, route: Route) -> None:
        turn = self._turn
        self._store(State.QUEUED, route=route, unsure=False, aside=False, rank=turn.rank - 1)

    def _close(self, state: State, note: str = "") -> None:
        self._store(state, note, ended_at=self._ledger.timing.now())
        if self._turn.begun or not self._progress or self._progress.asked:
            for decision in self._ledger.decisions.of_turn(self._turn.id):
                self._ledger.decisions.withdraw(decision.id, "No longer needed.")

    def _store(self, state: State, note: str = "", **changes: object) -> None:
        ledger, turn, progress = self._ledger, self._turn, self._progress
        if progress:
            shown, said = progress.narration.finished(note), progress.narration.answer
            changes["cost"] = progress.cost
            ledger.database.after_commit(lambda: setattr(progress, "over", True))
        else:
            said = ledger.outbox.text_shown(turn.post_id) if turn.post_id else ""
            shown = Reply(said)
        if turn.post_id:
            ledger.outbox.rewrite(turn.conversation, turn.post_id, shown)
        if turn.notice_id:
            ledger.outbox.rewrite(turn.conversation, turn.notice_id, Reply())
        answer = well_formed(f"{turn.answer}\n\n{said}".strip())
        ledger.records.change(
            turn, state=state, answer=answer, post_id=None, notice_id=None, **changes
        )

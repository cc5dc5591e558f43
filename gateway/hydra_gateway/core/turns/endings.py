"""How a turn leaves the running state. Each ending is stored together with what it shows."""

from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.tables.core import checkpoints
from hydra_gateway.base.text import duration
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import State, Turn
from hydra_gateway.core.turns.runner import Interrupted

RESUME = "resume"
LEAVE, DIFF, DISCARD = Option(NO, "Leave it"), Option("diff", "Diff"), Option("discard", "Discard")
CHECKPOINT = "checkpoint"
"""The detail of an interruption that says what [Discard] goes back to."""


class TurnEnding:
    """For one turn, with its progress if it is running in this process. Use in a transaction."""

    def __init__(self, ledger: Ledger, turn: Turn, progress: Progress | None = None) -> None:
        self._ledger, self._progress = ledger, progress
        self._turn = progress.turn if progress else turn

    def done(self, card: Reply | None) -> None:
        progress = self._progress
        assert progress
        self._close(State.DONE)
        # An edit makes no sound, so work that was shown silently ends with a message that does.
        unwatched = progress.asked or progress.turn.task_id
        was_long = unwatched or progress.seconds >= self._ledger.timing.long_work
        if (
            not card
            and progress.turn.route in (Route.CODE, Route.COMPUTER)
            and (was_long or not progress.shown_text.answer)
        ):
            card = Reply(f"Done in {duration(max(1, progress.seconds))}. {progress.price}".strip())
        if card:
            self._ledger.outbox.post(self._turn.address, card)
        self._copy(Reply(progress.shown_text.answer), card)

    def failed(self, explanation: str) -> None:
        self._close(State.FAILED)
        self._ledger.outbox.post(self._turn.address, explanation)
        self._copy(Reply(explanation))

    def stopped(self, state: State = State.STOPPED) -> None:
        said_something = bool(self._progress and self._progress.shown_text.answer)
        self._close(state, "*Stopped here.*" if said_something else "")

    def interrupted(self, cut: Interrupted) -> None:
        self._close(State.INTERRUPTED)
        turn, details = self._turn, cut.details
        options = cut.options or (Option(RESUME, "Resume"), LEAVE)
        if not cut.options and (checkpoint := self._checkpoint()):
            options, details = (options[0], DIFF, DISCARD), details | {CHECKPOINT: checkpoint}
        question = Question(RESUME, str(cut), options, "", details, turn.role, turn.sender)
        self._ledger.decisions.ask(question, self._ledger.audience(turn, question), turn.id)

    def parked(self) -> None:
        # The answer may have come while the turn was winding down.
        unanswered = any(each.open for each in self._ledger.decisions.of_turn(self._turn.id))
        self._store(State.WAITING if unanswered else State.QUEUED, rank=self._turn.rank - 1)

    def handed_over(self, route: Route | None) -> None:
        self._store(State.QUEUED, route=route, unsure=False, rank=self._turn.rank - 1)

    def _checkpoint(self) -> int | None:
        """A coding turn has one once it has been let change something in a worktree."""
        turn = self._turn
        if turn.route is not Route.CODE:
            return None
        its_own = checkpoints.select().filter_by(session_id=turn.session_id, turn_id=turn.id)
        row = self._ledger.database.first(its_own.where(checkpoints.c.undone_from.is_(None)))
        return int(row["id"]) if row else None

    def _copy(self, *replies: Reply | None) -> None:
        stored = self._ledger.records.get(self._turn.id)
        target = stored.copy_to if stored and stored.copy_to != stored.address else None
        if target and self._ledger.access.role(target, vouched=True) > Role.STRANGER:
            for reply in replies:
                if reply and reply.text:
                    self._ledger.outbox.post(target, reply)

    def _close(self, state: State, note: str = "") -> None:
        self._store(state, note, ended_at=self._ledger.timing.now())
        if self._turn.begun or not self._progress or self._progress.asked:
            for decision in self._ledger.decisions.of_turn(self._turn.id):
                self._ledger.decisions.withdraw(decision.id, "No longer needed.")

    def _store(self, state: State, note: str = "", **changes: object) -> None:
        ledger, turn, progress = self._ledger, self._turn, self._progress
        if progress:
            shown, said = progress.shown_text.finished(note), progress.shown_text.answer
            changes |= vars(progress.usage)
            ledger.database.after_commit(lambda: setattr(progress, "over", True))
        else:
            said = ledger.outbox.text_shown(turn.post_id) if turn.post_id else ""
            shown = Reply(said)
        if turn.post_id:
            ledger.outbox.rewrite(turn.address, turn.post_id, shown)
        if turn.notice_id:
            ledger.outbox.rewrite(turn.address, turn.notice_id, Reply())
        answer = well_formed(ledger.redactor.clean(f"{turn.answer}\n\n{said}".strip()))
        changed = ledger.records.change(
            turn, state=state, answer=answer, post_id=None, notice_id=None, **changes
        )
        for listener in ledger.observers.listeners:
            listener(turn, changed)

"""A conversation's finished reviews. They are its runs, and their fixes are noted as steps."""

from typing import Any

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.records import RunRecord, RunRecords, RunState
from hydra_gateway.workflows.review.findings import ReviewResult
from hydra_gateway.workflows.review.report import buttons

OUTCOME, REPORT = "outcome", "report"
_FIXING = "fixing"
_MOST_LISTED = 10


@frozen
class Review:
    run: RunRecord
    outcome: ReviewResult
    session_id: int | None
    """Where its code is worked on: the session that was reviewed, or the one made for its fixes."""


@frozen
class PastReviews:
    records: RunRecords
    conversation: str

    def get(self, run_id: int | None, *, or_last_fixed: bool = False) -> Review:
        """A finished review, by default the newest."""
        from pydantic import TypeAdapter, ValidationError

        if run_id is None:
            if not (runs := self._runs()):
                raise TurnError("No review has finished here yet. Start one with /review.")
            run_id = max(runs, key=self._touched if or_last_fixed else _ended).id
        run, step = self.records.get(run_id), self.records.step(run_id, OUTCOME)
        wanted = ("review", self.conversation, RunState.DONE)
        if not (run and step) or (run.workflow, run.conversation, run.state) != wanted:
            raise TurnError(f"There is no finished review {run_id} here. See `/review history`.")
        try:
            outcome = TypeAdapter(ReviewResult).validate_python(step.result)
        except ValidationError:
            raise TurnError(f"Review {run_id} is from an older Hydra. Send /review anew.") from None
        fixing = self.records.step(run_id, _FIXING)
        return Review(run, outcome, fixing.result if fixing else outcome.subject.session_id)

    def shown_again(self, run_id: int) -> Reply:
        review, step = self.get(run_id), self.records.step(run_id, REPORT)
        data = step.result.encode(errors="replace") if step else b""
        file = File(f"run-{run_id}-review.md", data) if data else None
        return Reply(review.run.outcome, buttons(run_id, review.outcome), file=file)

    def note_session(self, review: Review, session_id: int) -> None:
        self.records.put_step(review.run.id, _FIXING, "fix", session_id)

    def listing(self) -> str:
        steps = ((run, self.records.step(run.id, OUTCOME)) for run in self._runs())
        if not (lines := [_line(run.id, step.result) for run, step in steps if step]):
            return "No review has finished here yet. Start one with /review."
        return "\n".join((*lines, "`/review history <id>` shows one again, with its report."))

    def _runs(self) -> list[RunRecord]:
        mine = {"conversation": self.conversation, "workflow": "review"}
        done = self.records.find((RunState.DONE,), most=100, **mine)
        return [run for run in done if self.records.step(run.id, OUTCOME)][:_MOST_LISTED]

    def _touched(self, run: RunRecord) -> tuple[float, int]:
        fixing = self.records.step(run.id, _FIXING)
        return (fixing.at, run.id) if fixing else _ended(run)


def _ended(run: RunRecord) -> tuple[float, int]:
    return run.ended_at or 0, run.id


def _line(run_id: int, stored: Any) -> str:
    return (
        f"Review {run_id}: {stored['subject']['label']} · {escape(stored['verdict'])}, "
        f"{counted(len(stored['findings']), 'finding')} ({stored['mode']})"
    )

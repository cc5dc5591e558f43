"""What scheduled tasks came to, for someone who was not looking."""

from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import func, select

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import channel_of
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import turns
from hydra_gateway.base.store.tables.workflows import runs as workflow_runs
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import SavedCard
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import State, Turn, TurnRecords, clipped
from hydra_gateway.core.turns.runner import Runner

_TURNS_SEARCHED = 5000
_WORDS = {State.DONE: "finished", State.FAILED: "failed", State.STOPPED: "was stopped"}


@frozen
class CardSavingRunner:
    """Saves a scheduled task's result card for /inbox, since the outbox forgets what it sent."""

    runner: Runner
    redactor: Redactor

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        card = await self.runner.run(turn, progress)
        if card:
            keep_card(progress, card, self.redactor)
        return card


def keep_card(progress: Progress, card: Reply, redactor: Redactor) -> None:
    if progress.turn.task_id and not progress.over:
        text = clipped(redactor.clean(card.text), 4000)
        progress.note(details=replace(progress.turn.details, card=SavedCard(text, card.buttons)))


@frozen
class TaskResults:
    database: Database
    records: TurnRecords
    timing: Timing

    def latest(self, looked_at: float, is_theirs: Callable[[Turn], bool]) -> list[Turn]:
        """Each task's last run, newest first, if it ended in the past day or since `looked_at`."""
        since = min(looked_at, self.timing.now() - DAY)
        recent = turns.c.id > self.records.newest_id() - _TURNS_SEARCHED
        query = (
            select(func.max(turns.c.id).label("id"))
            .where(recent, turns.c.task_id.is_not(None), turns.c.ended_at > since)
            .group_by(turns.c.task_id)
        )
        numbers = sorted((row["id"] for row in self.database.all(query)), reverse=True)
        runs = (_as_a_whole(self.database, run) for run in map(self.records.get, numbers) if run)
        return [run for run in runs if run.state in _WORDS and is_theirs(run)]


def _as_a_whole(database: Database, run: Turn) -> Turn:
    """A run with its workflow's outcome, since a workflow's turn also ends at each gate."""
    if run.route is not Route.WORKFLOW:
        return run
    newest = workflow_runs.select().order_by(workflow_runs.c.id.desc()).limit(1)
    if not (row := database.first(newest.where(workflow_runs.c.turn_id == run.id))):
        return run
    state = next((each for each in _WORDS if each == row["state"]), State.WAITING)
    card = run.details.card or SavedCard(row["outcome"])
    details = replace(run.details, command=row["workflow"], card=card)
    return replace(run, state=state, text=row["request"], answer="", details=details)


def summary(run: Turn, conversation: str, now: float) -> Reply:
    """A run's result as a reply. Its buttons work only in the task's own conversation."""
    card = run.details.card or SavedCard("")
    buttons = card.buttons
    prompt = f"/{name} {run.text}" if (name := run.details.command) else run.text
    when = duration(max(0, now - (run.ended_at or now)))
    lines = [
        f"Task {run.task_id} ({escape(shorten(prompt, 60))}) {_WORDS[run.state]} {when} ago.",
        escape(shorten(run.answer, 300)),
        card.text,
    ]
    is_here = run.conversation == conversation
    where = f"Its buttons are where it ran, on {channel_of(run.address).capitalize()}."
    footer = where if buttons and not is_here else ""
    return Reply("\n".join(filter(None, lines)), buttons if is_here else (), footer)

"""A workflow's turn: its function is run from the top, until it ends or parks."""

import asyncio
import importlib

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.schedule.results import keep_card
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.lifecycle import Halt, RunLifecycle, without_terms
from hydra_gateway.workflows.records import RunRecord, RunState

_MOST_CALLS_AT_ONCE = 12


class WorkflowRunner:
    def __init__(self, uses: RunDependencies, database: Database, lifecycle: RunLifecycle) -> None:
        self._uses, self._database = uses, database
        self._records, self._lifecycle = uses.records, lifecycle
        self._slots = asyncio.Semaphore(_MOST_CALLS_AT_ONCE)

    async def run(self, turn: Turn, progress: Progress) -> None:
        if not (record := self._still_running(progress)):
            return  # It had parked or ended, and a crash came before this turn's own end.
        progress.status(f"**{record.name}**")
        try:
            has_grown = (turn.text, turn.quoted) != (record.request, record.quoted)
            if turn.id == record.first_turn and has_grown:
                record = self._completed(record, progress)
            result = await self._segment(record, progress)
        except Halt as halt:
            with self._database.transaction():
                if latest := self._still_running(progress):
                    self._lifecycle.park(latest, progress.turn, halt)
        except TurnError as error:
            self._records.change(record, outcome=str(error))
            has_work = any(step.kind == "ask" for step in self._records.steps(record.id))
            way_on = f"\n{record.how_to_retry}" if has_work and "/run " not in str(error) else ""
            raise TurnError(f"**{record.name}** · {error}{way_on}") from None
        else:
            with self._database.transaction():
                if latest := self._still_running(progress):
                    keep_card(progress, result, self._uses.redactor)
                    self._lifecycle.finish(latest, result)

    async def _segment(self, record: RunRecord, progress: Progress) -> Reply:
        module = f"{__package__}.{record.workflow}.flow"
        flow = await asyncio.to_thread(importlib.import_module, module)
        from hydra_gateway.workflows.engine.results import confirm_intact
        from hydra_gateway.workflows.engine.run import running

        async with running(record, progress, self._uses, self._slots) as run:
            await confirm_intact(run)
            result: Reply = await flow.workflow(run)
            return result

    def _still_running(self, progress: Progress) -> RunRecord | None:
        record = self._records.get(progress.turn.details.run or 0)
        is_its_turn = record and record.turn_id == progress.turn.id
        return record if record and is_its_turn and record.state is RunState.RUNNING else None

    def _completed(self, record: RunRecord, progress: Progress) -> RunRecord:
        """The run, with any voice note, thread or rest of a paste that joined its first turn."""
        turn = progress.turn
        request, limits, granted = turn.text, record.limits, record.granted
        if not turn.attachments:  # What a recording says grants nothing.
            request, limits, granted = without_terms(request, limits, granted)
        with self._database.transaction():
            progress.note(text=request)
            changes = {"request": request, "quoted": turn.quoted, "limits": limits}
            return self._records.change(record, granted=granted, **changes)

"""A workflow's turn: its function is run from the top, until it ends or parks."""

import asyncio
import importlib

from hydra_gateway.services import Services
from hydra_gateway.store.database import Database
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.records import Turn
from hydra_gateway.turns.runner import TurnError
from hydra_gateway.workflows.control import RUN, Halt, RunControl
from hydra_gateway.workflows.records import RunRecords, RunState

_MOST_CALLS_AT_ONCE = 12


class WorkflowRunner:
    def __init__(
        self, services: Services, database: Database, records: RunRecords, control: RunControl
    ) -> None:
        self._services, self._database = services, database
        self._records, self._control = records, control
        self._slots = asyncio.Semaphore(_MOST_CALLS_AT_ONCE)

    async def run(self, turn: Turn, progress: Progress) -> None:
        record = self._records.get(turn.details[RUN])
        if not record or record.turn_id != turn.id or record.state is not RunState.RUNNING:
            return  # It had parked or ended, and a crash came before this turn's own end.
        if turn.id == record.first_turn:  # A voice note or the rest of a paste may have joined it.
            record = self._records.change(record, request=turn.text)
        progress.status(f"**{record.name}**")
        module = f"{__package__}.{record.workflow}.flow"
        flow = await asyncio.to_thread(importlib.import_module, module)
        from hydra_gateway.workflows.engine.run import running

        try:
            async with running(record, progress, self._services, self._slots) as run:
                result = await self._services.call(flow.workflow, run)
        except Halt as halt:
            with self._database.transaction():
                self._control.park(run.record, progress.turn, halt)
        except TurnError as error:
            self._records.change(record, outcome=str(error))
            raise
        else:
            with self._database.transaction():
                self._control.finish(run.record, result)

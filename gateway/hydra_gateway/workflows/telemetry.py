"""Sending ended runs to an OpenTelemetry collector. No prompt, answer or request ever goes."""

import asyncio
import logging
from importlib.util import find_spec
from urllib.parse import unquote

from sqlalchemy import func, select

from hydra_gateway.base.store.tables.workflows import events
from hydra_gateway.base.timing import wait_for_event
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.records import RunRecord, RunState
from hydra_gateway.workflows.trace import Event

log = logging.getLogger(__name__)

_UNSENT = "telemetry unsent"
_MOST_UNSENT = 200
_ENDINGS = (RunState.DONE, RunState.FAILED, RunState.CANCELLED)
_NOT_TAKEN = "the collector does not take them. Check OTEL_EXPORTER_OTLP_ENDPOINT"
_NOT_INSTALLED = "the otel extra is not installed. Start Hydra with scripts/start.sh"


class Telemetry:
    def __init__(self, uses: RunDependencies) -> None:
        settings, self._facts, self._redactor = uses.settings, uses.facts, uses.redactor
        self._records, self._database = uses.records, uses.records.database
        self._url = f"{settings.otel_url.removesuffix('/v1/traces')}/v1/traces"
        self._service = settings.variables.get("OTEL_SERVICE_NAME", "hydra")
        pairs = (each.partition("=") for each in settings.otel_headers.split(","))
        self._headers = {name.strip(): unquote(value.strip()) for name, _, value in pairs if value}
        self._woken = asyncio.Event()
        self._trouble = ""

    def ended(self, run: RunRecord) -> None:
        """Queue a run for sending, in its last transaction, so no crash or outage loses it."""
        last = self._database.value(select(func.max(events.c.id)).where(events.c.run_id == run.id))
        self._facts.set(_UNSENT, [*self._unsent(), [run.id, last]][-_MOST_UNSENT:])
        self._database.after_commit(self._woken.set)

    def status(self) -> str | None:
        return self._trouble and f"OpenTelemetry: {len(self._unsent())} unsent, {self._trouble}"

    async def keep_sending(self) -> None:
        while True:
            self._woken.clear()
            self._trouble = await self._send_all()
            if self._trouble:
                log.warning("Traces are not exported: %s", self._trouble)
            pause = self._records.timing.telemetry_retry if self._trouble else None
            await wait_for_event(self._woken, pause)

    async def _send_all(self) -> str:
        """Send the queued runs, and return what went wrong. A refusal holds up no later one."""
        failures = 0
        for ending in self._unsent():
            if not (find_spec("opentelemetry") and find_spec("opentelemetry.sdk")):
                return _NOT_INSTALLED
            run = self._records.get(ending[0])
            if not run or await asyncio.to_thread(self._export, run, self._events(*ending)):
                self._facts.set(_UNSENT, [each for each in self._unsent() if each != ending])
            elif (failures := failures + 1) >= 3:
                break
        return _NOT_TAKEN if failures else ""

    def _unsent(self) -> list[list[int]]:
        return list(self._facts.get(_UNSENT) or ())

    def _events(self, run_id: int, last: int) -> list[Event]:
        """A run's events without their text. A resumed run is sent from where it left off."""
        wanted = select(*(column for column in events.c if column.name != "text"))
        query = wanted.where(events.c.run_id == run_id, events.c.id <= last).order_by(events.c.id)
        found = [Event(**row) for row in self._database.all(query)]
        sent = max((at + 1 for at, e in enumerate(found[:-1]) if e.kind in _ENDINGS), default=0)
        return found[sent:]

    def _export(self, run: RunRecord, happened: list[Event]) -> bool:
        from hydra_gateway.workflows.spans import export, spans_of

        spans = spans_of(run, happened, self._service, self._redactor) if happened else []
        return not spans or export(spans, self._url, self._headers)

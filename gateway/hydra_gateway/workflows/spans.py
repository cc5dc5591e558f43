"""A run's events as OpenTelemetry spans. Only what is named here leaves the machine."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event as SpanEvent
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.workflows.lifecycle import GATE
from hydra_gateway.workflows.records import RunRecord, RunState
from hydra_gateway.workflows.trace import PROMPT, REPLY, Event

_DETAILS = ("role", "choice", "sha256", "sender", "type", "redactions")
_SECONDS_TO_SEND = 4  # A thread cannot be cancelled, so this is how long it can delay a stop.
_OPENED_BY = {REPLY: PROMPT, "answer": GATE}


def spans_of(
    run: RunRecord, events: Sequence[Event], service: str, redactor: Redactor
) -> list[ReadableSpan]:
    """A span for the run, and under it one for each call, answered gate and timed step."""
    resource, scope = Resource({"service.name": service}), InstrumentationScope("hydra.workflows")

    def context(name: object) -> SpanContext:
        """A span's ids, the same each time, so that a collector can recognise a repeat."""
        trace = f"{run.id} {run.created_at}"
        ids = _number(trace, 16), _number(f"{trace} {name}", 8)
        return SpanContext(*ids, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    def span(name: str, began: float, ended: float, **more: Any) -> ReadableSpan:
        times: dict[str, Any] = {"start_time": _nanos(began), "end_time": _nanos(ended)}
        name = redactor.clean(name).strip()
        return ReadableSpan(name, resource=resource, instrumentation_scope=scope, **times, **more)

    last, children, marks = events[-1], [], []
    root, opened = context(f"run {last.id}"), dict[tuple[str, str], float]()
    for event in events:
        about = _attributes(event, redactor)
        if event.kind in _OPENED_BY.values():
            opened[event.kind, event.key] = event.at
        elif event.kind in _OPENED_BY or event.seconds:
            opener = _OPENED_BY.get(event.kind, "step")
            began = opened.pop((opener, event.key), event.at - event.seconds)
            name = f"{'call' if opener == PROMPT else opener} {event.key}"
            ids = {"context": context(event.id), "parent": root}
            children.append(span(name, began, event.at, attributes=about, **ids))
        elif event.kind != "step":
            marks.append(SpanEvent(event.kind, about, _nanos(event.at)))
    whole = span(
        f"run {run.workflow}",
        events[0].at,
        last.at,
        context=root,
        attributes={"hydra.run": run.id, "hydra.workflow": run.workflow, "hydra.state": last.kind},
        events=marks,
        status=Status(StatusCode.ERROR if last.kind == RunState.FAILED else StatusCode.UNSET),
    )
    return [whole, *children]


def export(spans: Sequence[ReadableSpan], url: str, headers: Mapping[str, str]) -> bool:
    exporter = OTLPSpanExporter(url, headers=dict(headers), timeout=_SECONDS_TO_SEND)
    try:
        return exporter.export(spans) is SpanExportResult.SUCCESS
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]


def _attributes(event: Event, redactor: Redactor) -> dict[str, Any]:
    given = {
        "hydra.step": event.key,
        "hydra.tier": event.tier,
        "hydra.cost_usd": event.cost,
        "gen_ai.request.model": event.model,
        "gen_ai.usage.input_tokens": event.tokens_in,
        "gen_ai.usage.output_tokens": event.tokens_out,
    }
    if event.kind != "started":  # Its details come from what the user typed.
        given |= {f"hydra.{name}": event.details.get(name) for name in _DETAILS}
    return {k: redactor.clean(v) if isinstance(v, str) else v for k, v in given.items() if v}


def _number(name: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size])


def _nanos(epoch: float) -> int:
    return int(epoch * 1e9)

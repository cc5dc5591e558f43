"""Runs' traces, as a collector gets them."""

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.rig.loopback import LoopbackServer
from tests.support.missions import Parts, order
from tests.support.waits import eventually


class Collector(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.is_open, self.bodies = True, []
        self.app.router.add_post("/v1/traces", self._receive)

    def spans(self, number):
        (resource,) = ExportTraceServiceRequest.FromString(self.bodies[number]).resource_spans
        return {span.name: span for span in resource.scope_spans[0].spans}

    async def _receive(self, request):
        if not self.is_open or request.headers.get("Authorization") != "Bearer let-me-in-4471":
            return web.Response(status=403)
        self.bodies.append(await request.read())
        return web.Response()


@pytest.fixture
async def collector(unstarted):
    async with Collector() as collector:
        unstarted.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"{collector.url}/"
        unstarted.env["OTEL_EXPORTER_OTLP_HEADERS"] = "Authorization=Bearer%20let-me-in-4471"
        yield collector


@pytest.mark.slow
async def test_an_ended_run_is_exported_without_words_even_after_an_outage(
    unstarted, quick_shop, collector, model
):
    Parts(model, order("research", "findings"))
    (rules := quick_shop / "CONSTITUTION.md").write_bytes("No floats.".encode("utf-16"))
    bot = await unstarted.start()
    await bot.owner.says("/mission campaign hushed: weigh the takeover", expecting="as UTF-8")
    await eventually(lambda: collector.bodies)
    failed = collector.spans(0)["run mission"]
    assert failed.status.code == failed.status.STATUS_CODE_ERROR

    rules.write_text("No floats.")
    collector.is_open = False
    bot.owner.send("/run resume")
    await bot.owner.card("Approve")
    bot.owner.send("/revise confidentially")
    await eventually(lambda: len(bot.query("SELECT 1 FROM events WHERE kind='gate'")) == 2)
    await bot.owner.says("/cancel", expecting="is cancelled")
    await eventually(lambda: "not exported" in bot.log)
    assert "OpenTelemetry: 1 unsent" in await bot.owner.says("/status", expecting="Up for")

    collector.is_open = True
    await bot.restart()
    await eventually(lambda: len(collector.bodies) == 2)
    spans = collector.spans(1)
    root = spans.pop("run mission")
    assert spans.keys() >= {"call intake/1", "call plan/1", "gate plan/1/gate", "call plan/2"}
    assert root.trace_id == failed.trace_id and root.span_id != failed.span_id
    assert "started" not in [event.name for event in root.events]
    for span in spans.values():
        assert span.parent_span_id == root.span_id
        assert span.start_time_unix_nano < span.end_time_unix_nano <= root.end_time_unix_nano
    call = {each.key: each.value for each in spans["call plan/1"].attributes}
    assert call["hydra.role"].string_value == "mission-planner"
    assert call["gen_ai.usage.input_tokens"].int_value > 0
    for words in ("takeover", "hushed", "confidentially", "Settle the", "floats", "telegram:"):
        assert words.encode() not in b"".join(collector.bodies)

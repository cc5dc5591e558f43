"""A loopback stand-in for Claude's Messages API, with its rules for a valid request."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterator

from aiohttp import web

from tests.rig.loopback import LoopbackServer, until
from tests.rig.model import Json, Reply

_FIELDS = {"model", "max_tokens", "system", "messages", "stream", "tools"}
_STARTS = {"image/jpeg": b"\xff\xd8\xff", "image/png": b"\x89PNG"}
TOKENS_IN, TOKENS_CACHED, TOKENS_OUT = 25, 5, 12


class Claude(LoopbackServer):
    """Set ``script`` at any time. ``stream_errors`` are sent, one a request, after the 200."""

    api_key = "sk-ant-rig-loopback-key"

    def __init__(self) -> None:
        super().__init__()
        self.script: Callable[[Json], Reply] = lambda body: Reply("Claude here")
        self.stream_errors: list[str] = []
        self.stop_reason = "end_turn"
        self.workspace: str | None = None  # With one, the key is not tied to a workspace.
        self.requests: list[Json] = []
        self.app.router.add_post("/v1/messages", self._answer)

    async def _answer(self, http: web.Request) -> web.StreamResponse:
        body = await http.json()
        self.requests.append(body)
        if http.headers.get("x-api-key") != self.api_key:
            reply = Reply("invalid x-api-key", status=401)
        elif "anthropic-version" not in http.headers:
            reply = Reply("anthropic-version: header is required", status=400)
        elif http.headers.get("anthropic-workspace-id") != self.workspace:
            reply = Reply("anthropic-workspace-id is required with this API key", status=400)
        elif fault := next(_faults(body), None):
            reply = Reply(fault, status=400)
        else:
            reply = self.script(body)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": reply.text}}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for kind, fields in self._events(reply):
            data = json.dumps({"type": kind, **fields})
            await response.write(f"event: {kind}\ndata: {data}\n\n".encode())
        if reply.hang_after is not None:
            await until(lambda: not http.transport, 60)
        return response

    def _events(self, reply: Reply) -> Iterator[tuple[str, Json]]:
        usage = {
            "input_tokens": TOKENS_IN,
            "cache_read_input_tokens": TOKENS_CACHED,
            "output_tokens": 1,
            "service_tier": "standard",
        }
        yield "message_start", {"message": {"role": "assistant", "content": [], "usage": usage}}
        yield "ping", {}
        if self.stream_errors:
            yield "error", {"error": {"type": self.stream_errors.pop(0), "message": "It failed"}}
            return
        blocks = [({"type": "text", "text": ""}, "text_delta", "text", reply.text)]
        for name, given in reply.tool_calls:
            start = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}
            blocks.append((start, "input_json_delta", "partial_json", json.dumps(given)))
        for index, (start, kind, key, text) in enumerate(blocks):
            yield "content_block_start", {"index": index, "content_block": start}
            for count, at in enumerate(range(0, len(text), 4)):
                if count in (reply.cut_after, reply.hang_after):
                    return
                delta = {"type": kind, key: text[at : at + 4]}
                yield "content_block_delta", {"index": index, "delta": delta}
            yield "content_block_stop", {"index": index}
        stop = {"stop_reason": "tool_use" if reply.tool_calls else self.stop_reason}
        yield "message_delta", {"delta": stop, "usage": {"output_tokens": TOKENS_OUT}}
        yield "message_stop", {}


def _faults(body: Json) -> Iterator[str]:
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - _FIELDS)
    yield from (f"{name}: Field required" for name in {"model", "max_tokens"} - body.keys())
    yield from ("input_schema: required" for t in body.get("tools", ()) if "input_schema" not in t)
    roles = [message["role"] for message in body["messages"]]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "messages: roles must alternate, starting and ending with the user"
    for block in (block for message in body["messages"] for block in message["content"]):
        if block["type"] == "text" and not block["text"].strip():
            yield "messages: text content blocks must be non-empty"
        if block["type"] == "image":
            data, claimed = base64.b64decode(block["source"]["data"]), block["source"]["media_type"]
            if not data.startswith(_STARTS[claimed]):
                yield f"Image does not match the provided media type {claimed}"

"""A loopback OpenAI-compatible chat endpoint with scripted replies.

A user message carries a marker ``ASK00042``. The default reply opens with ``ANS00042`` and closes
with ``END00042``, so a started answer, a finished one and a notice quoting the question differ.
"""

from __future__ import annotations

import asyncio
import base64
import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from tests.rig.loopback import LoopbackServer

Json = dict[str, Any]

MODEL = "rig-model"
TOKEN_CHARS = 4


@dataclass
class Request:
    """One completion request; ``markers`` are the five-digit ids it asks to have answered."""

    at: float
    size: int
    body: Json
    markers: list[str]
    first_token_at: float | None = None
    last_token_at: float | None = None
    abandoned: bool = False  # The client hung up on a reply that had fallen silent.

    @property
    def text(self) -> str:
        """Everything that the model was told."""
        return "\n".join(content_of(message) for message in self.body["messages"])

    @property
    def images(self) -> list[bytes]:
        contents = (message.get("content") for message in self.body["messages"])
        parts = (part for content in contents if isinstance(content, list) for part in content)
        urls = (part["image_url"]["url"] for part in parts if part["type"] == "image_url")
        return [base64.b64decode(url.partition(";base64,")[2]) for url in urls]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools") or []]


def content_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


@dataclass
class Reply:
    text: str = ""
    tool_calls: list[tuple[str, Json]] = field(default_factory=list)  # (name, arguments)
    status: int = 200  # Anything else is answered as an API error.
    cut_after: int | None = None  # Drop the connection after this many streamed tokens.
    hang_after: int | None = None  # Fall silent after this many, until the client hangs up.
    headers: dict[str, str] = field(default_factory=dict)  # Of an error.
    cost: float | None = None  # Reported with the usage, as OpenRouter does.
    finish_reason: str = ""  # In place of the usual one.


def open_markers(messages: list[Json]) -> list[str]:
    """Markers in user messages that have no finished answer yet, else the newest one.

    Usually that is the marker of the last user message. Looking further back is fair to gateways
    that merge queued messages, append context of their own, or resume a turn after a restart.
    """
    user_text = json.dumps([m.get("content") for m in messages if m.get("role") == "user"])
    asked = list(dict.fromkeys(re.findall(r"ASK(\d{5})", user_text)))
    answered = set(re.findall(r"END(\d{5})", json.dumps(messages)))
    return [marker for marker in asked if marker not in answered] or asked[-1:]


def echo(body: str = "Hello there, how can I help you today") -> Callable[[Request], Reply]:
    """A script that wraps ``body`` in the answer markers of the request."""

    def script(request: Request) -> Reply:
        head = " ".join(f"ANS{marker}" for marker in request.markers)
        tail = " ".join(f"END{marker}" for marker in request.markers)
        return Reply(f"{head}\n\n{body}\n\n{tail}".strip())

    return script


def _tokens(text: str) -> Iterator[str]:
    """Pieces of TOKEN_CHARS characters; a marker is never split."""
    for index, part in enumerate(re.split(r"((?:ANS|END)\d{5})", text)):
        step = len(part) if index % 2 else TOKEN_CHARS
        yield from (part[at : at + step] for at in range(0, len(part), step))


class Model(LoopbackServer):
    """Set ``script``, ``first_token_delay`` and ``tokens_per_second`` (0: no pacing) at any time.

    Clearing ``gate`` holds every reply back until it is set again.
    """

    api_key = "rig-loopback-key"

    def __init__(self) -> None:
        super().__init__()
        self.script: Callable[[Request], Reply] = echo()
        self.first_token_delay = 0.0
        self.tokens_per_second = 0.0
        self.gate = asyncio.Event()
        self.gate.set()
        self.requests: list[Request] = []
        self._failures: list[int] = []
        self.app.router.add_get("/v1/models", self._models)
        self.app.router.add_post("/v1/chat/completions", self._complete)

    @property
    def base_url(self) -> str:
        return f"{self.url}/v1"

    def fail_next(self, count: int = 1, status: int = 500) -> None:
        self._failures += [status] * count

    def request_for(self, marker: str) -> Request | None:
        return next((request for request in self.requests if marker in request.markers), None)

    async def _models(self, _: web.Request) -> web.Response:
        entry = {"id": MODEL, "object": "model", "created": 0, "owned_by": "rig"}
        return web.json_response({"object": "list", "data": [entry | {"context_length": 200_000}]})

    async def _complete(self, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        arrived, body = time.monotonic(), json.loads(raw)
        request = Request(arrived, len(raw), body, open_markers(body["messages"]))
        self.requests.append(request)
        call_id = f"call_{len(self.requests)}"
        reply = Reply(status=self._failures.pop(0)) if self._failures else self.script(request)
        await self.gate.wait()
        await asyncio.sleep(self.first_token_delay)
        if reply.status != 200:
            kind = "authentication_error" if reply.status == 401 else "server_error"
            error = {"message": reply.text or "injected failure", "type": kind}
            return web.json_response({"error": error}, status=reply.status, headers=reply.headers)

        tokens = list(_tokens(reply.text))
        calls = [
            {
                "index": index,
                "id": f"{call_id}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(reply.tool_calls)
        ]
        usage = {"prompt_tokens": len(raw) // TOKEN_CHARS, "completion_tokens": len(tokens)}
        usage["total_tokens"] = sum(usage.values())
        usage |= {} if reply.cost is None else {"cost": reply.cost}
        finish = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        finish["finish_reason"] = reply.finish_reason or finish["finish_reason"]
        head = {"id": f"chatcmpl-{call_id}", "created": int(time.time()), "model": MODEL}
        gap = 1 / self.tokens_per_second if self.tokens_per_second else 0.0

        if not body.get("stream"):
            request.first_token_at = time.monotonic()
            await asyncio.sleep(gap * len(tokens))
            request.last_token_at = time.monotonic()
            message: Json = {"role": "assistant", "content": reply.text or None}
            choice = finish | {"message": message | ({"tool_calls": calls} if calls else {})}
            return web.json_response(
                head | {"object": "chat.completion", "choices": [choice], "usage": usage}
            )

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def emit(choices: list[Json], **extra: Any) -> None:
            chunk = head | {"object": "chat.completion.chunk", "choices": choices} | extra
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        deltas: list[Json] = [{"content": token} for token in tokens]
        deltas += [{"tool_calls": [call]} for call in calls]
        try:
            await response.prepare(http)
            request.first_token_at = started = time.monotonic()
            for index, delta in enumerate(deltas):
                if index == reply.cut_after and http.transport:
                    http.transport.close()
                    return response
                if index == reply.hang_after:
                    try:
                        await asyncio.Event().wait()
                    finally:
                        request.abandoned = True
                if gap:
                    await asyncio.sleep(started + index * gap - time.monotonic())
                role = {} if index else {"role": "assistant"}
                await emit([{"index": 0, "delta": role | delta, "finish_reason": None}])
            request.last_token_at = time.monotonic()
            await emit([finish | {"delta": {}}])
            if (body.get("stream_options") or {}).get("include_usage"):
                await emit([], usage=usage)
            await response.write_eof(b"data: [DONE]\n\n")
        except ConnectionError:
            pass  # The client hung up mid-stream.
        return response

"""Claude's own API: Messages, streamed."""

import asyncio
import math
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.http import (
    FINISHED,
    HUNG_UP,
    SHORTEST_REQUEST,
    Endpoint,
    amount,
)
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Message, Remedy, ToolCall
from hydra_gateway.features.chat.stop_reasons import note_on_ending

_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LONGEST_ANSWER_TOKENS = 8192
_CHARACTERS_A_TOKEN = 4


def cost_of(model: str, tokens: Mapping[str, int]) -> float | None:
    """A call's cost in dollars, or None for an unlisted model, whose price would be a guess."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=sum(tokens.get(kind, 0) for kind in _INPUTS),
        cache_write_tokens=tokens.get("cache_creation_input_tokens", 0),
        cache_read_tokens=tokens.get("cache_read_input_tokens", 0),
        output_tokens=tokens.get("output_tokens", 0),
    )
    try:
        price = calc_price(usage, model, provider_id="anthropic")
    except LookupError:
        return None
    return float(price.total_price) if tokens else None


class Claude:
    has_tools = True
    role = Role.GUEST
    available = True

    def __init__(self, url: str, key: str, model: str, timing: Timing, workspace: str = "") -> None:
        self.name, self._has_prices = model, False
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        headers |= {"anthropic-workspace-id": workspace} if workspace else {}
        self._endpoint = Endpoint(
            f"{url.removesuffix('/v1')}/v1/messages",
            headers,
            timing,
            key="ANTHROPIC_API_KEY",
            address=f"HYDRA_CLAUDE_MODEL{', ANTHROPIC_WORKSPACE_ID' * bool(workspace)} "
            "and ANTHROPIC_BASE_URL",
        )

    async def stream(
        self, request: ChatRequest, progress: Progress
    ) -> AsyncGenerator[str | ToolCall, None]:
        if not self._has_prices:  # Loading them takes a tenth of a second.
            await asyncio.to_thread(cost_of, self.name, {})
            self._has_prices = True
        request.before_sending()
        stop, written = "", 0
        calls: list[list[str]] = []
        tokens: dict[str, int] = {}
        with self._endpoint.classifying_errors():
            try:
                async with aclosing(self._endpoint.events(self._body(request))) as events:
                    async for event in events:
                        if event.get(FINISHED) and not stop:
                            raise ValueError("not a stream of Messages events")
                        tokens |= _running_totals(event)
                        delta = event.get("delta") or {}
                        if delta.get("type") == "text_delta":
                            written += len(delta["text"])
                            yield str(delta["text"])
                        if (block := event.get("content_block") or {}).get("type") == "tool_use":
                            calls.append([block["name"]])
                        if calls:
                            calls[-1].append(delta.get("partial_json") or "")
                        stop = str(delta.get("stop_reason") or stop)
            finally:
                if written and not stop:  # The count comes only at the end, but it is billed.
                    tokens["output_tokens"] = math.ceil(written / _CHARACTERS_A_TOKEN)
                read = sum(tokens.get(kind, 0) for kind in _INPUTS)
                cost = cost_of(request.model or self.name, tokens)
                progress.spend(cost, read, tokens.get("output_tokens", 0))
        if not stop:
            raise ChatError(Remedy.WAIT, HUNG_UP)
        if note := note_on_ending(stop):
            yield note
        elif request.tools:
            for name, *pieces in calls:
                yield ToolCall(name, "".join(pieces))

    async def check(self) -> None:
        await self._endpoint.check(self._body(SHORTEST_REQUEST) | {"max_tokens": 1})

    async def close(self) -> None:
        await self._endpoint.close()

    def _body(self, request: ChatRequest) -> dict[str, object]:
        body: dict[str, object] = {
            "model": request.model or self.name,
            "max_tokens": _LONGEST_ANSWER_TOKENS,
            "system": request.system,
            "messages": [_message(each) for each in request.messages],
            "stream": True,
        }
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        return body


def _message(message: Message) -> dict[str, object]:
    blocks: list[object] = []
    for picture in message.images:
        source = {"type": "base64", "media_type": picture.media_type, "data": picture.base64}
        blocks.append({"type": "image", "source": source})
    # The API refuses blank text.
    blocks.append({"type": "text", "text": message.text if message.text.strip() else "…"})
    return {"role": message.speaker, "content": blocks}


def _running_totals(event: Any) -> dict[str, int]:
    usage = (event.get("message") or event).get("usage") or {}
    return {kind: int(count) for kind, value in usage.items() if (count := amount(value))}

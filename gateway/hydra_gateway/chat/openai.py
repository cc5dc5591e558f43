"""Any server that speaks OpenAI's chat completions."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

import httpx
from httpx_sse import EventSource

from hydra_channels.tls import tls_context
from hydra_gateway.chat.errors import reason_in, sort_error
from hydra_gateway.chat.provider import ChatError, ChatRequest, Remedy
from hydra_gateway.identity import Role
from hydra_gateway.routing import Route
from hydra_gateway.timing import Timing, duration
from hydra_gateway.turns.progress import Progress

_TOOL = "hand_over"
_ABOUT_TOOLS = re.compile(r"tool|function", re.IGNORECASE)


class OpenAICompatible:
    role = Role.GUEST
    available = True

    def __init__(self, url: str, key: str, model: str, timing: Timing) -> None:
        self.name = model
        self.has_tools = True
        self._url = httpx.URL(f"{url}/chat/completions")
        self._silence = timing.model_silence
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timing.model_silence, connect=10),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=8),
            verify=tls_context(),
        )

    async def stream(
        self, request: ChatRequest, progress: Progress
    ) -> AsyncGenerator[str | Route, None]:
        called, finish = "", None
        try:
            async with aclosing(self._chunks(request)) as chunks:
                async for chunk in chunks:
                    for choice in chunk.get("choices") or ():
                        delta = choice.get("delta") or choice.get("message") or {}
                        if text := delta.get("content") or delta.get("refusal"):
                            yield text
                        for call in delta.get("tool_calls") or ():
                            called += str((call.get("function") or {}).get("arguments") or " ")
                        finish = choice.get("finish_reason") or finish
                    finish = finish or chunk.get("finished")
        except (TimeoutError, httpx.ReadTimeout):
            reason = f"The chat model was silent for {duration(self._silence)}. Try again."
            raise ChatError(Remedy.STOP, reason) from None
        except httpx.HTTPError as error:
            reason = f"The chat server cannot be reached ({error or type(error).__name__})."
            raise ChatError(Remedy.WAIT, reason) from None
        except (ValueError, AttributeError):
            reason = "The chat server's answer makes no sense. Check HYDRA_CHAT_BASE_URL."
            raise ChatError(Remedy.STOP, reason) from None
        if not finish:
            raise ChatError(Remedy.WAIT, "The chat server hung up before the end.")
        if called and (routes := request.hand_over_to):
            yield next((route for route in routes if f'"{route}"' in called), routes[0])
        elif finish == "length":
            yield "\n\n*The model ran out of room. Say “continue” for more.*"

    async def close(self) -> None:
        await self._client.aclose()

    async def _chunks(self, request: ChatRequest) -> AsyncGenerator[Any, None]:
        async with self._client.stream("POST", self._url, json=self._body(request)) as response:
            if not response.is_success:
                raise await self._refusal(response, request)
            if "text/event-stream" not in response.headers.get("content-type", ""):
                yield _checked(json.loads(await response.aread())) | {"finished": True}
                return
            async for data in self._within_deadline(EventSource(response)):
                yield {"finished": True} if data == "[DONE]" else _checked(json.loads(data))

    async def _within_deadline(self, source: EventSource) -> AsyncIterator[str]:
        """Keep-alive comments reset the socket's timeout, but are not progress."""
        events = source.aiter_sse()
        while True:
            async with asyncio.timeout(self._silence):
                while (event := await anext(events, None)) and not event.data.strip():
                    pass
            if not event:
                return
            yield event.data.strip()

    async def _refusal(self, response: httpx.Response, request: ChatRequest) -> ChatError:
        await response.aread()
        try:
            reason = reason_in(response.json())
        except ValueError:
            reason = response.reason_phrase
        status = response.status_code
        error = sort_error(status, reason, response.headers.get("retry-after", ""))
        about_tools = _ABOUT_TOOLS.search(reason) and error.remedy is not Remedy.SHRINK
        if request.hand_over_to and (
            about_tools or (error.remedy is Remedy.STOP and status in (400, 422))
        ):
            self.has_tools = False
            return ChatError(Remedy.WAIT, str(error), wait=0)
        return error

    def _body(self, request: ChatRequest) -> dict[str, object]:
        messages = [{"role": "system", "content": request.system}]
        messages += [{"role": who, "content": text} for who, text, _ in request.messages]
        body: dict[str, object] = {"model": self.name, "messages": messages, "stream": True}
        if request.hand_over_to:
            to = {"type": "string", "enum": list(request.hand_over_to)}
            function = {
                "name": _TOOL,
                "description": "Pass the user's message on, instead of answering it.",
                "parameters": {"type": "object", "properties": {"to": to}, "required": ["to"]},
            }
            body["tools"] = [{"type": "function", "function": function}]
        return body


def _checked(chunk: Any) -> Any:
    """Some servers report a failure inside a stream that began well."""
    if error := chunk.get("error"):
        status = error.get("code") if isinstance(error, dict) else None
        raise sort_error(status if isinstance(status, int) else 500, reason_in(error))
    return chunk

"""Any server that speaks OpenAI's chat completions."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import chain
from typing import Any

from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.errors import Refusal
from hydra_gateway.features.chat.http import (
    FINISHED,
    HUNG_UP,
    SHORTEST_REQUEST,
    Endpoint,
    amount,
)
from hydra_gateway.features.chat.provider import (
    ChatError,
    ChatRequest,
    Message,
    Remedy,
    Tool,
    ToolCall,
)
from hydra_gateway.features.chat.stop_reasons import note_on_ending

# What some servers reject, with the words in which they do. Unexplained, the last goes first.
_OPTIONAL = {
    "system": re.compile(
        r"system.{0,3}(role|message|prompt|instruction)|role.{0,60}\bsystem|developer instruction"
        r"|roles (must alternate|are supported)|messages\W{1,4}0\W{1,4}role",
        re.IGNORECASE,
    ),
    "stream_options": re.compile(r"stream.?options|include.?usage", re.IGNORECASE),
    "stream": re.compile(r"(to|support\W{0,3}) ?stream\b|stream(ing)?\W.{0,20}not support", re.I),
    "tools": re.compile(r"tool|function", re.IGNORECASE),
}


class OpenAICompatible:
    role = Role.GUEST
    available = True

    def __init__(self, url: str, key: str, model: str, timing: Timing) -> None:
        self.name = model
        self._fields = _OptionalFields()
        self._endpoint = Endpoint(
            f"{url}/chat/completions",
            {"Authorization": f"Bearer {key}"} if key else {},
            timing,
            key="HYDRA_CHAT_API_KEY",
            address="HYDRA_CHAT_BASE_URL and HYDRA_CHAT_MODEL (for pictures, HYDRA_VISION_MODEL)",
        )

    @property
    def has_tools(self) -> bool:
        return self._fields.allows("tools")

    async def stream(
        self, request: ChatRequest, progress: Progress
    ) -> AsyncGenerator[str | ToolCall, None]:
        request.before_sending()
        calls: dict[object, list[ToolCall]] = {}
        finish = ""
        usage: dict[str, Any] = {}
        with self._endpoint.classifying_errors():
            try:
                async with aclosing(self._chunks(self._body(request))) as chunks:
                    async for chunk in chunks:
                        usage |= chunk.get("usage") or {}  # Some send a running total each time.
                        for choice in chunk.get("choices") or ():
                            delta = choice.get("delta") or choice.get("message") or {}
                            if text := _text_of(delta.get("content") or delta.get("refusal") or ""):
                                yield text
                            for call in delta.get("tool_calls") or ():
                                place = calls.setdefault(call.get("index") or 0, [])
                                _add_piece(place, call.get("function") or {})
                            if call := delta.get("function_call"):  # As before there were tools.
                                _add_piece(calls.setdefault(0, []), call)
                            if error := choice.get("error"):
                                raise Refusal.within_stream(error)
                            finish = str(choice.get("finish_reason") or finish)
                        finish = finish or ("stop" if chunk.get(FINISHED) else "")
            finally:
                counts = (amount(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion"))
                progress.spend(amount(usage.get("cost")), *(int(each or 0) for each in counts))
        if not finish:
            raise ChatError(Remedy.WAIT, HUNG_UP)
        if note := note_on_ending(finish):  # A call that was cut short is not made.
            yield note
        elif request.tools:
            for call in chain(*calls.values()):
                yield call

    async def check(self) -> None:
        messages = [_message(each) for each in SHORTEST_REQUEST.messages]
        await self._endpoint.check({"model": self.name, "messages": messages, "stream": True})

    async def close(self) -> None:
        await self._endpoint.close()

    async def _chunks(self, body: dict[str, Any]) -> AsyncGenerator[Any, None]:
        has = {*body, body["messages"][0]["role"]}
        sent = [name for name in _OPTIONAL if name in has]
        try:
            async with aclosing(self._endpoint.events(body)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Refusal as refusal:
            if self._fields.give_up_one(sent, refusal):
                raise ChatError(Remedy.WAIT, str(refusal.sorted()), wait=0) from None
            raise
        self._fields.worked(sent)

    def _body(self, request: ChatRequest) -> dict[str, object]:
        first, *later = request.messages
        opening = [{"role": "system", "content": request.system}, _message(first)]
        if not self._fields.allows("system"):
            opening = [_message(first._replace(text=f"{request.system}\n\n{first.text}"))]
        messages = [*opening, *map(_message, later)]
        body: dict[str, object] = {"model": request.model or self.name, "messages": messages}
        if self._fields.allows("stream"):
            body["stream"] = True
            if self._fields.allows("stream_options"):
                body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [_function(tool) for tool in request.tools]
        return body


class _OptionalFields:
    """Learns which optional request fields this server takes."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._rejected: set[str] = set()
        self._suspected: set[str] = set()

    def allows(self, name: str) -> bool:
        return name not in self._rejected and name not in self._suspected

    def worked(self, sent: list[str]) -> None:
        self._taken.update(sent)
        self._rejected |= self._suspected
        self._suspected.clear()

    def give_up_one(self, sent: list[str], refusal: Refusal) -> bool:
        """Stop sending a field that may have been refused.

        Returns whether a retry is worthwhile.
        """
        named = [name for name in sent if _OPTIONAL[name].search(refusal.reason)]
        if named and refusal.sorted().remedy is not Remedy.SHRINK:
            self._rejected.add(named[0])
            return True
        untried = [name for name in sent if name not in self._taken and name != "stream"]
        if untried and refusal.is_unexplained:
            self._suspected.add(untried[-1])
            return True
        self._suspected.clear()  # Leaving them out did not help.
        return False


def _function(tool: Tool) -> dict[str, object]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _add_piece(calls: list[ToolCall], piece: Any) -> None:
    """Add a streamed piece of a tool call.

    Servers differ: some leave out the index, repeat the name, or send the arguments parsed.
    """
    name = str(piece.get("name") or "").removeprefix("functions.")
    text = piece.get("arguments") or ""
    text = text if isinstance(text, str) else json.dumps(text)
    is_whole = not calls or calls[-1].arguments.rstrip().endswith("}")
    if not calls or (name and (name != calls[-1].name or is_whole)):
        calls.append(ToolCall(name, text))
    else:
        calls[-1] = ToolCall(calls[-1].name, calls[-1].arguments + text)


def _message(message: Message) -> dict[str, object]:
    if not message.images:
        return {"role": message.speaker, "content": message.text}
    parts: list[object] = [{"type": "text", "text": message.text}] if message.text else []
    for picture in message.images:
        url = f"data:{picture.media_type};base64,{picture.base64}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return {"role": message.speaker, "content": parts}


def _text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)

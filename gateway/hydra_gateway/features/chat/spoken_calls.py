"""Tool calls written as text, by a model with no function calling or a server that misses them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from hydra_gateway.features.chat.provider import Tool, ToolCall

# Models like to put a command in a code span or a fence.
_LEAD = r"\s{0,9}(?:```[a-z]{0,9}\s{1,9}|[`*]{0,3})"
_ONLY_LEAD = re.compile(r"\s{0,9}(?:```[a-z]{0,9}\s{0,9}|[`*]{0,3})")
# What models are trained to put before a call, and their server should have taken out.
_MARKERS = ("", "<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "```json", "```")
_A_RAW_CALL = re.compile(
    r'\{\s*(?:"type":\s*"function",\s*)?"name":\s*"(\w+)",\s*"(?:arguments|parameters)":\s*'
)


def instructions(tools: Sequence[Tool]) -> str:
    lines = [line for tool in tools for line in _usage(tool)]
    return "\n".join(("To act, answer only with one of these lines:", *lines)) if lines else ""


def _usage(tool: Tool) -> Iterator[str]:
    if tool.choices:
        yield from (f"/{name} if the message needs {use}" for name, use in tool.choices.items())
    else:
        fields = {name: about for name, (_, about) in tool.fields.items()}
        yield f"/{tool.name} {json.dumps(fields)} ({tool.description} Omit unused keys.)"


class SpokenCalls:
    """Picks calls out of a streamed answer, holding back a line while it could be one.

    A choice, such as `/code`, counts only as the whole answer, and only if the model was `told` of
    it. `/name {…}` may begin any line, and so may a call as JSON.
    """

    def __init__(self, tools: Sequence[Tool], *, told: bool = True) -> None:
        self._tools = {tool.name for tool in tools}
        self._choices = {
            f"/{choice}": ToolCall(tool.name, json.dumps(dict.fromkeys(tool.fields, choice)))
            for tool in tools
            for choice in tool.choices
            if told
        }
        self._names = [f"/{tool.name}" for tool in tools if not tool.choices]
        names = "|".join(self._names) or "(?!)"
        self._call = re.compile(rf"{_LEAD}({names})[\s(:`]{{0,9}}(?=\{{)")
        self._held, self._mid_line = "", False

    def feed(self, text: str) -> str:
        """The part of the text that can be shown."""
        shown = ""
        for piece in text.splitlines(keepends=True):
            self._held += piece
            if self._mid_line or not self._could_be_a_call():
                shown, self._held = shown + self._held, ""
                self._mid_line, self._choices = not piece.endswith("\n"), {}
        return shown

    def finish(self) -> list[str | ToolCall]:
        if choice := self._choices.get(self._held.strip(" \n`*.")):
            return [choice]
        pattern = self._call if self._call.match(self._held) else _A_RAW_CALL
        found = [
            each for each in pattern.finditer(self._held) if each[1].lstrip("/") in self._tools
        ]
        if not found:
            return [self._held]
        # Words after a call are dropped: they report a result that the model has not seen.
        ends = [*(each.start() for each in found[1:]), None]
        return [
            ToolCall(each[1].lstrip("/"), self._held[each.end() : end])
            for each, end in zip(found, ends, strict=True)
        ]

    @cached_property
    def _raw_openings(self) -> list[str]:
        return [
            f'{marker}{bracket}{{{kind}"name":"{name}",'
            for marker in _MARKERS
            for bracket in ("", "[")
            for kind in ("", '"type":"function",')
            for name in self._tools
        ]

    def _could_be_a_call(self) -> bool:
        packed = "".join(self._held[:200].split())
        openings = () if packed[:1].isalnum() else self._raw_openings
        if any(packed.startswith(each) or each.startswith(packed) for each in openings):
            return True
        if not (commands := (*self._choices, *self._names)):
            return False
        lead, slash, rest = self._held.partition("/")
        if not _ONLY_LEAD.fullmatch(lead):
            return False
        begun = slash + rest.rstrip(" \n`*.(:")
        return bool(self._call.match(self._held)) or any(c.startswith(begun) for c in commands)

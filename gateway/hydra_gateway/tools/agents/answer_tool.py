"""Getting a typed answer out of an agent: through a tool, or failing that from its text.

An answer whose `approves` is true lets work pass, so it is taken only where it is beyond doubt.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import json_repair
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.tools.agents.toolbox import AgentTool, ToolDefinition, ToolFailed, ToolResult

Answer = TypeVar("Answer", bound=BaseModel)

REQUEST = "When all else is done, hand in your answer with the hydra server's `answer` tool."
_LONGEST = 2000
_BULLET = re.compile(r"^ *(?:[-*•]|\d+[.)]) +", re.MULTILINE)
_NO_ITEMS = re.compile(
    r"(?i)(?:nothing|none|no (?:change|concern|finding|issue|objection|problem|risk)s?)"
    r"(?: (?:found|identified|needed))?\.?"
)
_IN_PROSE = re.compile(r"""</?think(?:ing)?>|\{(?=\s*(?:["'/]|\w+\s*:))""")
_IN_AN_OBJECT = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)


class InvalidAnswer(Exception):
    """An answer does not fit its schema. Plain text, for the model and for the user."""


@dataclass
class AnswerTool(Generic[Answer]):
    """Takes a role's answer. A refused one is mended within the same prompt."""

    output: type[Answer]
    redact: Callable[[str], str]
    answer: Answer | None = None
    fault: InvalidAnswer | None = None

    @property
    def tool(self) -> AgentTool:
        about = "Hand in your answer. It ends your work, and nothing else that you write is read."
        return AgentTool(ToolDefinition(about, schema_of(self.output)), self._take)

    @property
    def request_as_text(self) -> str:
        return (
            "If you have no such tool, end with one JSON object that fits this JSON Schema, and "
            f"write nothing after it:\n{json.dumps(schema_of(self.output), ensure_ascii=False)}"
        )

    def result(self, said: str, *, is_last: bool = False) -> Answer:
        """An account of finished work may in the end be plain words, so that the work is kept."""
        words = re.sub(r"(?s)<think.*?(?:</think\w*>|\Z)", "", said).strip()
        is_prose = words and not (self.answer or self.fault or _objects(said))
        if is_last and is_prose and getattr(self.output, "may_be_prose", False):
            return validated(dict.fromkeys(("summary", "evidence"), words[:_LONGEST]), self.output)
        try:
            return self.answer or parse(said, self.output)
        except InvalidAnswer as fault:
            raise self.fault or fault from None

    async def _take(self, arguments: Mapping[str, Any]) -> ToolResult:
        self.answer = self.fault = None  # A failed correction still withdraws what it corrects.
        try:
            self.answer = validated(_tidied(arguments, self.redact), self.output)
        except InvalidAnswer as fault:
            self.fault = fault
            raise ToolFailed(f"Not taken. {fault} Call it again with the whole answer.") from None
        return ToolResult("Taken. End your turn now.", is_final=True)


def schema_of(output: type[BaseModel]) -> Any:
    """Without references, which some providers refuse, or titles, which only cost tokens."""
    definitions = (whole := output.model_json_schema()).pop("$defs", {})

    def plain(part: Any) -> Any:
        if not isinstance(part, dict):
            return [*map(plain, part)] if isinstance(part, list) else part
        part = definitions.get(part.get("$ref", "").rpartition("/")[2], {}) | part
        wanted = (k for k in part if k not in ("title", "$ref") or not isinstance(part[k], str))
        return {name: plain(part[name]) for name in wanted}

    return plain(whole)


def parse(text: str, output: type[Answer]) -> Answer:
    """The last JSON object in the text that has one of the answer's fields."""
    has_a_field = re.compile(rf"""(?i)\b({"|".join(output.model_fields)})["']?\s*:""")
    objects = _objects(text)
    if not (found := [(s, end) for s, end in objects if has_a_field.search(s)] or objects):
        raise InvalidAnswer("It holds no complete JSON object.")
    source, end = found[-1]
    if objects[-1][1] is None:
        raise InvalidAnswer("Its JSON object is cut off, or has a quotation mark left unescaped.")
    answer = validated(_load(source), output)
    is_alone = len({"".join(s.split()) for s, _ in found}) == 1 and not text[end:].strip("` \r\n")
    if getattr(answer, "approves", False) and not is_alone:
        raise InvalidAnswer("It has another answer or more words around it, so it is in doubt.")
    return answer


def validated(given: Any, output: type[Answer]) -> Answer:
    """Forgives slips of form, such as a string for a list, but guesses at no meaning."""
    fields = _tidied(given)
    if isinstance(fields, dict) and len(fields) == 1 and not fields.keys() & output.model_fields:
        fields = next((each for each in fields.values() if isinstance(each, dict)), fields)
    if isinstance(fields, dict):
        optional = {name for name, each in output.model_fields.items() if not each.is_required()}
        fields = {k: v for k, v in fields.items() if not (k in optional and _is_nothing(v))}
    for is_last in (False, False, False, True):
        try:
            answer = output.model_validate(fields)
            break
        except ValidationError as error:
            if is_last:
                raise InvalidAnswer(complaints(error)) from None
            for each in error.errors():
                with suppress(LookupError, TypeError):
                    _reshape(fields, each)
    strays = [k for k, v in fields.items() if k not in output.model_fields and v and v != str(v)]
    if strays and getattr(answer, "approves", False):  # They may hold what speaks against it.
        raise InvalidAnswer(f"{strays[0][:40]}: Not among {', '.join(output.model_fields)}.")
    return answer


def complaints(error: ValidationError) -> str:
    """Validation errors as text, without the values, which may be long or secret."""
    lines = (
        f"{'.'.join(map(str, each['loc'])) or 'It'}: {each['msg'].removeprefix('Value error, ')}."
        for each in error.errors()[:6]
    )
    return " ".join(lines)


def _reshape(holder: Any, error: ErrorDetails) -> None:
    path, fault = error["loc"], error["type"]
    for name in path[:-1]:
        holder = holder[name]
    value = holder[path[-1]]
    if fault == "list_type" and isinstance(value, str) and re.match(r'\s*\[\s*["{\]]', value):
        holder[path[-1]] = _tidied(_load(value))
    elif fault == "list_type" and isinstance(value, str | dict):
        is_listed = isinstance(value, str) and _BULLET.match(value)
        items = [each.strip() for each in _BULLET.split(str(value))[1:]] if is_listed else [value]
        holder[path[-1]] = _tidied(items)
    elif fault == "string_type" and isinstance(value, list | dict):
        between, parts = (": ", value.values()) if isinstance(value, dict) else ("\n", value)
        holder[path[-1]] = between.join(map(str, parts))
    elif fault in ("enum", "literal_error") and isinstance(value, str):
        choices = re.findall(r"'([^']+)'", error["ctx"]["expected"])
        holder[path[-1]] = {_letters(each): each for each in choices}[_letters(value)]
    elif fault in ("int_parsing", "float_parsing") and isinstance(holder, dict):
        # Such as "L12-15", "Attempt 2" or "40%". With no digit, the field counts as left out.
        found = re.search(r"\d{1,9}", holder.pop(path[-1]))
        holder |= {path[-1]: found[0]} if found else {}


def _letters(choice: str) -> str:
    return re.sub(r"[\s_-]", "", choice.lower())


def _is_nothing(value: object) -> bool:
    """Models fill a field that they should leave empty with a word that says so."""
    return isinstance(value, str) and value.strip(" .").lower() in ("", "none", "n/a", "null")


def _tidied(value: Any, redact: Callable[[str], str] = str) -> Any:
    """Models capitalise names, and write null for what they would leave out."""
    if isinstance(value, Mapping):
        return {str(k).lower(): _tidied(v, redact) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        is_empty = all(_is_nothing(each) or _NO_ITEMS.fullmatch(str(each)) for each in value)
        return [] if is_empty else [_tidied(each, redact) for each in value]
    return well_formed(redact(value)) if isinstance(value, str) else value


def _load(source: str) -> Any:
    def each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        with suppress(json.JSONDecodeError):
            return json.loads(source, strict=False, object_pairs_hook=each_once)
        return json_repair.loads(source, strict=True)
    except (ValueError, RecursionError):
        raise InvalidAnswer("Its JSON is malformed, or has a field twice.") from None


def _objects(text: str) -> list[tuple[str, int | None]]:
    """Each outermost object after the model's thinking, with its end if it has one.

    The library would close an object that was cut off, and so make up the rest of an answer.
    """
    found: list[tuple[str, int | None]] = []
    at, is_thinking = 0, False
    while mark := _IN_PROSE.search(text, at):
        at = mark.end()
        if mark[0] != "{":
            is_thinking = mark[0][1] != "/"
            found = found if is_thinking else []
        elif not is_thinking:
            depth = 0
            for token in _IN_AN_OBJECT.finditer(text, mark.start()):
                if not (depth := depth + {"{": 1, "}": -1}.get(token[0], 0)):
                    break
            at = len(text) if depth else token.end()
            found.append((text[mark.start() : at], None if depth else at))
    return found

"""Getting a typed answer out of an agent, whose protocol has no schema for one."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

Output = TypeVar("Output", bound=BaseModel)

ANY_CASE = BeforeValidator(
    lambda word: re.sub(r"[ -]", "_", word.strip().lower()) if isinstance(word, str) else word
)
"""For a choice among words, which models capitalise and space as they please."""
_OPENING = re.compile(r'\{\s*["}]')
_MOST_TRIED = 50
# Models often leave a real line break in a string, and write null for what they would leave out.
_DECODER = json.JSONDecoder(
    strict=False, object_hook=lambda fields: {k: v for k, v in fields.items() if v is not None}
)


class InvalidAnswer(Exception):
    """An answer does not fit its schema. Plain text, for the model and for the user."""


def cut_to(most: int) -> BeforeValidator:
    """A validator that truncates text or a list, which is cheaper than another call."""

    def cut(value: Any) -> Any:
        if isinstance(value, str) and len(value) > most:
            return f"{value[: most - 1]}…"
        return value[:most] if isinstance(value, list) else value

    return BeforeValidator(cut)


def request_for(output: type[BaseModel]) -> str:
    schema = json.dumps(_without_titles(output.model_json_schema()), ensure_ascii=False)
    return (
        "A program reads your answer. End with one JSON object that fits this JSON Schema, "
        f"and write nothing after it:\n{schema}"
    )


def repair_for(fault: InvalidAnswer) -> str:
    return (
        f"The program could not use that answer: {fault} Do no more work. "
        "Send the whole JSON object again, corrected, and nothing else."
    )


def parse(text: str, output: type[Output]) -> Output:
    """Parse the last JSON object in the text: an earlier one may be something that it quotes."""
    if not (objects := list(_objects(text))):
        raise InvalidAnswer("It holds no complete JSON object.")
    try:
        return output.model_validate(objects[-1])
    except ValidationError as error:
        raise InvalidAnswer(complaints(error)) from None


def complaints(error: ValidationError) -> str:
    """Validation errors as text, without the values, which may be long or secret."""
    lines = (
        f"{'.'.join(map(str, each['loc'])) or 'It'}: {each['msg'].removeprefix('Value error, ')}."
        for each in error.errors()[:6]
    )
    return " ".join(lines)


def _objects(text: str) -> Iterator[object]:
    at = 0
    for _ in range(_MOST_TRIED):
        if not (opening := _OPENING.search(text, at)):
            return
        try:
            found, at = _DECODER.raw_decode(text, opening.start())
            yield found
        except json.JSONDecodeError as error:
            at = max(error.pos, opening.end())  # So that a part is not taken for the whole.
        except (RecursionError, ValueError):
            return


def _without_titles(schema: Any) -> Any:
    """A schema without Pydantic's titles, which repeat each name and cost tokens."""
    if isinstance(schema, dict):
        wanted = ((k, v) for k, v in schema.items() if k != "title" or not isinstance(v, str))
        return {name: _without_titles(value) for name, value in wanted}
    return [_without_titles(each) for each in schema] if isinstance(schema, list) else schema

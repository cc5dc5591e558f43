"""An agent's form (ACP elicitation), filled in by asking about one field at a time."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

Ask = Callable[[str, Sequence[str]], Awaitable[str | None]]
Json = Mapping[str, Any]

_MOST_FIELDS, _TRIES = 20, 3
_YES_OR_NO = {"Yes": True, "No": False}
# Claude Code and Codex put a field for a typed answer beside each field of choices.
_FREE_TEXT_ENDINGS = ("_custom", "__other", "_note")


async def fill_in(message: str, schema: Json, ask: Ask) -> dict[str, Any] | None:
    """The form's values, or None if it is declined. `schema` is as it is on the wire."""
    fields, required = dict(schema.get("properties") or {}), schema.get("required") or ()
    if not fields:
        return {} if await ask(message, list(_YES_OR_NO)) == "Yes" else None
    free = {n: n + end for n in fields for end in _FREE_TEXT_ENDINGS if n + end in fields}
    asked = [name for name in fields if name not in free.values()]
    if len(asked) > _MOST_FIELDS:
        return None
    values: dict[str, Any] = {}
    for name in asked:
        about, choices = fields[name], _choices(fields[name])
        lines = [message, about.get("description") or about.get("title") or name]
        if len(asked) == 1 and not about.get("description") and choices:
            del lines[1]
        if about.get("type") == "array":
            lines.append("For several, type them with commas between.")
        text, hint = "\n".join(dict.fromkeys(filter(None, lines))), ""
        for _ in range(_TRIES):
            if (answer := await ask(text + hint, list(choices))) is None:
                break
            try:
                values[name] = _value(about, choices, answer)
                break
            except ValueError as error:
                if name in free:
                    values[free[name]] = answer
                    break
                hint = f"\n“{answer[:100]}” does not fit: {error}."
        if name in required and name not in values and free.get(name) not in values:
            return None
    return values or None


def _choices(about: Json) -> dict[str, Any]:
    """Each choice's value, by the text that shows it."""
    if about.get("type") == "boolean":
        return _YES_OR_NO
    listed = about.get("items") or about
    titled = listed.get("oneOf") or listed.get("anyOf") or ()
    return {str(each): each for each in listed.get("enum") or ()} | {
        ": ".join(
            filter(None, (each.get("title") or each["const"], each.get("description")))
        ): each["const"]
        for each in titled
    }


def _value(about: Json, choices: Mapping[str, Any], answer: str) -> Any:
    kind = about.get("type")
    if kind == "array":
        parts = [answer] if answer in choices else re.split("[,\n]", answer)
        return [_chosen(choices, part) for part in parts if part.strip()]
    if choices:
        return _chosen(choices, answer)
    if kind not in ("number", "integer"):
        if not about.get("minLength", 0) <= len(answer) <= about.get("maxLength", math.inf):
            raise ValueError("it is too short or too long")
        return answer
    if not re.fullmatch(r"-?\d{1,15}" + (r"(\.\d{1,15})?" if kind == "number" else ""), answer):
        raise ValueError("it takes a number" if kind == "number" else "it takes a whole number")
    low, high = about.get("minimum", -math.inf), about.get("maximum", math.inf)
    if not low <= (number := float(answer) if "." in answer else int(answer)) <= high:
        raise ValueError(f"it must be from {low:g} to {high:g}")
    return number


def _chosen(choices: Mapping[str, Any], answer: str) -> Any:
    typed = answer.strip().casefold()
    for shown, value in choices.items():
        if typed in (shown.casefold(), shown.partition(": ")[0].casefold(), str(value).casefold()):
            return value
    if typed.isdecimal() and 0 < int(typed[:9]) <= len(choices):
        return list(choices.values())[int(typed) - 1]
    raise ValueError("it is not one of the choices")

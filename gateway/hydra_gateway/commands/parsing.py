"""Telling a command from a mistyped one, and both from prose that starts with a slash."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

_COMMAND = re.compile(r"[\s\u200b\ufeff]*/([a-z][\w–—-]{0,31})[.,:!?]?(?:\s+|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Invocation:
    name: str
    arguments: str


@dataclass(frozen=True)
class Mistyped:
    name: str
    meant: str | None


def canonical(name: str) -> str:
    return re.sub("[_–—]", "-", name.lower().removeprefix("/"))


def parse(text: str, names: Collection[str]) -> Invocation | Mistyped | None:
    """None for prose."""
    if not (found := _COMMAND.match(text)):
        return None
    name, arguments = canonical(found[1]), text[found.end() :]
    if name in names:
        return Invocation(name, arguments)
    if not arguments:
        return Mistyped(name, next(iter(get_close_matches(name, names, 1, 0.6)), None))
    # With words after it, only a near miss is a typo: "/tmp is full" is a sentence.
    near = get_close_matches(name, names, 1, 0.75)
    return Mistyped(name, near[0]) if near else None

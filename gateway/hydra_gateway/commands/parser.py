"""Telling a command from a mistyped one, and both from prose that starts with a slash."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen

_COMMAND = re.compile(
    r"[\s\u200b\ufeff]*[/／]([a-z][\w–—-]{0,31})(?:[.,:;!?…]{0,20}(?:\s+|$)|[。、，：！？]+\s*)",
    re.IGNORECASE,
)

_ALSO_ADDRESSES = (
    "status",
    "help",
    "inbox",
    "sessions",
    "terminal",
    "verify",
    "usage",
    "tasks",
    "stats",
)


@frozen
class Invocation:
    name: str
    arguments: str


@frozen
class Mistyped:
    name: str
    meant: str | None

    @property
    def advice(self) -> str:
        hint = f"Did you mean /{self.meant}?" if self.meant else "/help lists the commands."
        return f"There is no command {code('/' + self.name)}. {hint}"


def canonical(name: str) -> str:
    return re.sub("[_–—]", "-", name.lower().removeprefix("/"))


def parse(text: str, names: Collection[str]) -> Invocation | Mistyped | None:
    """Parse a message as a command or a mistyped one. None for prose."""
    if not (found := _COMMAND.match(text)):
        return None
    name, arguments = canonical(found[1]), text[found.end() :]
    # "/status returns 500, fix it" and "/projects page is slow" are about someone's web site.
    is_sentence = len(arguments.split(maxsplit=3)) >= 3
    if name in names:
        return None if is_sentence and name in _ALSO_ADDRESSES else Invocation(name, arguments)
    if not arguments:
        return Mistyped(name, next(iter(get_close_matches(name, names, 1, 0.6)), None))
    # With words after it, only a near miss is a typo: "/tmp is full" is a sentence.
    for near in get_close_matches(name, names, 1, 0.75):
        if not (is_sentence and (name.startswith(near) or near == f"{name}s")):
            return Mistyped(name, near)
    return None

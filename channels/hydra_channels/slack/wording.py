"""Slack's text, turned back into what the person typed."""

import re
from collections.abc import Collection
from difflib import get_close_matches

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
# One pass over both, so that nothing is decoded twice.
_ENCODED = re.compile(r"&(?:amp|lt|gt);|<([@#!][^<>|]+|[a-zA-Z][\w+.-]*:[^<>|]+)(?:\|([^<>]*))?>")
_FIRST_WORD = re.compile(r"([!/]?)([a-z][\w–—-]{0,31})[.,:!?]?(?:\s+|$)", re.IGNORECASE)
_NEAR = 0.75


def decode(text: str) -> str:
    return _ENCODED.sub(_decoded, text)


def _decoded(found: re.Match[str]) -> str:
    if not found[1]:
        return _ENTITIES[found[0]]
    target, label = decode(found[1]), decode(found[2] or "")
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or f"@{target[1:]}"
    # Slack links whatever looks like an address, even setup.py, and even in code.
    if label in (target, target.partition(":")[2].removeprefix("//")) or target.startswith("tel:"):
        return label or target
    return f"{label} ({target})" if label else target


def without_mention(text: str, user: str) -> tuple[str, bool]:
    """Takes text that is still encoded. Also says whether the user was mentioned."""
    mention = rf"<@{user}(?:\|[^<>]*)?>"
    rest, count = re.subn(rf"\A\s*{mention}[:,]?|[ \xa0]?{mention}", "", text)
    return rest, count > 0


def as_command(text: str, names: Collection[str], *, forgiving: bool) -> str | None:
    """`!name` or `/name` as `/name`. A near miss counts if `forgiving`; "!important" never does."""
    found = _FIRST_WORD.match(text)
    if found and found[1] and _is_known(found[2], names, forgiving):
        return "/" + text[1:]
    return None


def after_slash_command(text: str, names: Collection[str]) -> str:
    """What follows `/hydra`: a command with or without its mark, or else prose."""
    if not text:
        return "/help"
    found = _FIRST_WORD.match(text)
    if found and not found[1] and _is_known(found[2], names, found.end() == len(text)):
        return "/" + text
    return as_command(text, names, forgiving=True) or text


def _is_known(word: str, names: Collection[str], forgiving: bool) -> bool:
    name = re.sub("[_–—]", "-", word.lower())
    return name in names or (forgiving and bool(get_close_matches(name, names, 1, _NEAR)))

"""Putting other people's text into Markdown so that it stays text."""

import re

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~]")
# Controls, zero-width and direction marks, with which a command can look like another.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)
WINDOWS_PATH = re.compile(r"(?<![^\s(*\"'])(?:[A-Za-z]:(?=\\)|(?=\\\\[^\W_]))")
r"""Matches up to the first backslash of `C:\_build` or `\\server`, which escapes nothing."""
NO_PATH = "\u2060"
"""Put before an escape that would pass for a path. Rendering takes it out."""
# The slash comes first, so that a search can skip to it.
COMMAND = re.compile(r"/(?<![^\s(`*“\"']/)(?P<name>[a-z]++(?:-[a-z]++)*+)(?![\w/=-]|[.?]\w)")
"""What is shaped like a command. It may as well be a web page's path."""
NO_COMMAND = "\u2060/"
"""A slash that starts no command. Rendering takes the mark out."""


def escape(text: str) -> str:
    return verbatim(escape_advice(text))


def escape_advice(text: str) -> str:
    """Plain text as Markdown, in which the commands are still spelled for their channel."""
    return WINDOWS_PATH.sub(rf"\g<0>{NO_PATH}", _MARKUP.sub(r"\\\g<0>", text))


def verbatim(markdown: str) -> str:
    """Someone else's Markdown, marked so that its `/status` is not respelled as Hydra's command.

    A name with a hyphen is left open to that, since it can hardly mean anything else.
    """
    return COMMAND.sub(
        lambda found: found[0] if "-" in found[0] else NO_COMMAND + found["name"], markdown
    )


def shorten(text: str, length: int) -> str:
    """The text on one line, cut to `length`."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def code(text: str) -> str:
    line = _reveal(text).replace("\n", " ").strip() or "…"
    ticks = longer_fence(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def block(text: str, language: str = "") -> str:
    """A code block, with invisible characters spelled out."""
    fence = longer_fence(text, 3)
    return f"{fence}{language}\n{_reveal(text).rstrip()}\n{fence}"


def _reveal(text: str) -> str:
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def longer_fence(text: str, least: int) -> str:
    """Backticks that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])

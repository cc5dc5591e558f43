"""A role's answer as Markdown: whole for a file or a prompt, and in brief for a card."""

import re
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from hydra_channels.escapes import code, escape, shorten

_BETWEEN_SENTENCES = re.compile(r"(?m)^#.*|^ *(?:\d+\.|[-*]) |\n|(?<=[.!?]) ")


def document(title: str, answer: BaseModel) -> str:
    """An answer as Markdown, with a section for each field that has something in it."""
    sections = (f"## {_label(name)}\n\n{_body(value)}" for name, value in answer if value)
    return "\n\n".join((f"# {title}", *sections)) + "\n"


def prose(text: str) -> str:
    """A model's words as Markdown. Only its `code` stays markup."""
    pieces = re.split(r"(?<!`)`([^`\n]+)`(?!`)", text)
    return "".join(code(each) if at % 2 else escape(each) for at, each in enumerate(pieces))


def brief(text: str, length: int = 300) -> str:
    line = shorten(text, length)
    return prose(line + "`" * (line.endswith("…") and line.count("`") % 2))


def what_changed(old: str, new: str) -> str:
    """Lines for a card, on how a document differs from its last version."""
    before, after = (
        dict.fromkeys(
            filter(None, map(str.strip, _BETWEEN_SENTENCES.split(text.replace("**", ""))))
        )
        for text in (old, new)
    )
    added = bullets("New in this version", [each for each in after if each not in before])
    gone = bullets("Gone", [each for each in before if each not in after], 2)
    return added + gone or "\nNothing has changed in this version."


def bullets(heading: str, lines: Sequence[str], most: int = 4, length: int = 120) -> str:
    """A headed list that starts with a line break, or nothing if there are no lines."""
    shown = [f"• {brief(line, length)}" for line in lines[:most]]
    shown += [f"and {len(lines) - most} more"] if lines[most:] else []
    return "\n".join(("", f"{heading}:", *shown)) if lines else ""


def listed(lines: Iterable[str]) -> str:
    """A list for a prompt, which starts with a line break."""
    return "".join(f"\n- {each}" for each in lines)


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _body(value: object) -> str:
    if isinstance(value, BaseModel):
        return "\n".join(f"**{_label(n)}:** {_inline(each)}  " for n, each in value if each)
    if isinstance(value, list):
        items = (_body(each).replace("\n", "\n   ") for each in value)
        return "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))
    return str(value)


def _inline(value: object) -> str:
    return "; ".join(map(_inline, value)) if isinstance(value, list) else _body(value)

"""A role's answer as Markdown: whole for a file or a prompt, and in brief for a card."""

from collections.abc import Sequence

from pydantic import BaseModel

from hydra_channels.escapes import escape, shorten


def document(title: str, answer: BaseModel) -> str:
    """An answer as Markdown, with a section for each field that has something in it."""
    sections = (f"## {_label(name)}\n\n{_body(value)}" for name, value in answer if value)
    return "\n\n".join((f"# {title}", *sections)) + "\n"


def brief(text: str, length: int = 300) -> str:
    return escape(shorten(text, length))


def bullets(heading: str, lines: Sequence[str], most: int = 4, length: int = 120) -> str:
    """A headed list that starts with a line break, or nothing if there are no lines."""
    shown = [f"• {brief(line, length)}" for line in lines[:most]]
    shown += [f"and {len(lines) - most} more"] if lines[most:] else []
    return "\n".join(("", f"{heading}:", *shown)) if lines else ""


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

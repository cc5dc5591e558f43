"""What a person is shown and answers, and a role's answer as Markdown, whole or in brief."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import File
from hydra_gateway.base.text import sha256
from hydra_gateway.core.decisions import REVISE, Option

_BOLD = re.compile(r"(`[^`\n]+`)|(?<![\w*])\*\*(?=[\w`])([^*\n]+)(?<=\S)\*\*(?![\w*])")
_BETWEEN_SENTENCES = re.compile(r"(?m)^#.*|^ *(?:\d+\.|[-*]) |\n|(?<=[.!?]) ")


def document(title: str, answer: BaseModel) -> str:
    """An answer as Markdown, with a section for each field that has something in it."""
    sections = (f"## {_label(name)}\n\n{_body(value)}" for name, value in answer if value)
    return "\n\n".join((f"# {title}", *sections)) + "\n"


def prose(text: str, length: int = sys.maxsize) -> str:
    """A model's words as Markdown, cut to a length. Only its `code` stays markup."""
    if len(text := _BOLD.sub(r"\1\2", text)) > length:
        text = text[: length - 1] + "…" + "`" * (text.count("`", 0, length - 1) % 2)
    pieces = re.split(r"(?<!`)`([^`\n]+)`(?!`)", text)
    return "".join(code(each) if at % 2 else escape(each) for at, each in enumerate(pieces))


def brief(text: str, length: int = 300) -> str:
    return prose(" ".join(text.split()), length)


def what_changed(old: str, new: str) -> str:
    """Lines for a card, on how a document differs from its last version."""
    pieces = (_BETWEEN_SENTENCES.split(text.replace("**", "")) for text in (old, new))
    before, after = (dict.fromkeys(filter(None, map(str.strip, each))) for each in pieces)
    added = bullets("New in this version", [each for each in after if each not in before])
    gone = bullets("No longer in it", [each for each in before if each not in after], 2)
    return added + gone or "\nNothing has changed in this version."


def bullets(heading: str, lines: Sequence[str], most: int = 4, length: int = 120) -> str:
    """A headed list that starts with a line break, or nothing if there are no lines."""
    shown = some([f"• {brief(line, length)}" for line in lines], most, "\n")
    return shown and f"\n{heading}:\n{shown}"


def listed(lines: Iterable[str]) -> str:
    """A list for a prompt, which starts with a line break."""
    return "".join(f"\n- {each}" for each in lines)


def section(heading: str, text: str) -> str:
    return text and f"## {heading}\n\n{text.lstrip()}"


def joined(*parts: str | None, between: str = "\n\n") -> str:
    return between.join(filter(None, parts))


def some(items: Sequence[str], most: int, between: str = ", ") -> str:
    more = [f"and {len(items) - most} more"] if items[most:] else []
    return between.join((*items[:most], *more))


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


APPROVE = Option("approve", "Approve")
APPROVE_OR_REVISE = (APPROVE, Option(REVISE, "Revise"))


@frozen
class Artifact:
    summary: str
    """A few lines of Markdown, enough to decide by on a phone."""
    name: str = ""
    """Of its file, without the ending, such as `spec`."""
    document: str = ""

    @property
    def sha256(self) -> str:
        return sha256(self.document or self.summary)

    def file(self, run_id: int) -> File | None:
        data = self.document.encode(errors="replace")
        return File(f"run-{run_id}-{self.name}.md", data) if data else None


class Verdict(NamedTuple):
    """Never a cancellation, which ends the run without waking it."""

    choice: str
    note: str

    @property
    def wants_revision(self) -> bool:
        return self.choice == REVISE

"""Styled text written back as Markdown, for platforms that take nothing else."""

from collections import deque
from collections.abc import Callable

from hydra_channels.frozen import frozen
from hydra_channels.styled import Span, Style, Styled

_MARKS = {Style.BOLD: "**", Style.ITALIC: "*", Style.STRIKE: "~~"}


@frozen
class Dialect:
    escape: Callable[[str], str]
    code: Callable[[str], str]
    block: Callable[[str, str], str]
    """Writes a code block, from its text and its language."""
    filler: str = ""
    """An invisible character to put between a mark and punctuation, where CommonMark needs one."""


def write(body: Styled, dialect: Dialect) -> str:
    spans = deque(body.spans)

    def between(start: int, end: int, inside: frozenset[Style]) -> str:
        pieces = []
        while spans and spans[0].start < end:
            span = spans.popleft()
            pieces.append(dialect.escape(body.text[start : span.start]))
            pieces.append(styled(span, inside))
            start = span.end
        return "".join(pieces) + dialect.escape(body.text[start:end])

    def styled(span: Span, inside: frozenset[Style]) -> str:
        raw = body.text[span.start : span.end]
        inner = between(span.start, span.end, inside | {span.style})
        if span.style in inside or not raw.strip():
            return inner
        match span.style:
            case Style.CODE:
                return dialect.code(raw)
            case Style.BLOCK:
                return _on_its_own_line(span, body.text) + dialect.block(raw, span.detail)
            case Style.QUOTE:
                return _on_its_own_line(span, body.text) + "> " + inner.replace("\n", "\n> ")
            case Style.LINK:
                address = span.detail.replace("(", "%28").replace(")", "%29")
                return _wrap(inner, "[", f"]({address})")
        if body.text[span.start - 1 : span.start].isalnum() and _is_punctuation(inner[:1]):
            inner = dialect.filler + inner
        if body.text[span.end : span.end + 1].isalnum() and _is_punctuation(inner[-1:]):
            inner += dialect.filler
        return _wrap(inner, _MARKS[span.style], _MARKS[span.style])

    return between(0, len(body.text), frozenset())


def _is_punctuation(character: str) -> bool:
    return not (character.isalnum() or character.isspace())


def _on_its_own_line(span: Span, text: str) -> str:
    return "\n" if span.start and text[span.start - 1] != "\n" else ""


def _wrap(text: str, opening: str, closing: str) -> str:
    """Put marks around the text, inside its outer spaces: a mark beside a space does not count."""
    core = text.strip()
    lead = len(text) - len(text.lstrip())
    return f"{text[:lead]}{opening}{core}{closing}{text[lead + len(core) :]}"

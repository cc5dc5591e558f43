"""Text with styled ranges: what Markdown is parsed into and every platform renders from."""

from enum import StrEnum
from typing import NamedTuple

from hydra_channels.frozen import frozen


class Style(StrEnum):
    BOLD = "bold"
    ITALIC = "italic"
    STRIKE = "strike"
    CODE = "code"
    BLOCK = "block"
    LINK = "link"
    QUOTE = "quote"


class Span(NamedTuple):
    """A range in code points. `detail` is a link's address or a block's language."""

    start: int
    end: int
    style: Style
    detail: str = ""


@frozen
class Styled:
    """Text with its spans, which nest properly and are ordered by start, outermost first."""

    text: str = ""
    spans: tuple[Span, ...] = ()

    def cut(self, start: int, end: int) -> "Styled":
        spans = tuple(
            Span(max(span.start, start) - start, min(span.end, end) - start, *span[2:])
            for span in self.spans
            if span.start < end and span.end > start
        )
        return Styled(self.text[start:end], spans)

    def then(self, other: "Styled", gap: str = "\n\n") -> "Styled":
        """This text, the gap, and the other."""
        if not self.text or not other.text:
            return self if self.text else other
        shift = len(self.text) + len(gap)
        moved = (Span(span.start + shift, span.end + shift, *span[2:]) for span in other.spans)
        return Styled(f"{self.text}{gap}{other.text}", (*self.spans, *moved))


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2

"""Cutting styled text into messages that fit a platform."""

import re
from bisect import bisect_left
from typing import NamedTuple

from hydra_channels.protocol import Limits
from hydra_channels.styled import Span, Style, Styled

_BREAKS = ("\n\n", "\n", ". ", " ")
# Marks that belong to the character before them: accents, joiners, emoji variants and skin tones.
_TRAILING_MARK = re.compile("[\u0300-\u036f\u200d\ufe0f\U0001f3fb-\U0001f3ff]")


class _Page(NamedTuple):
    part: Styled
    length: int
    """How much of the whole text it uses up."""


def split(whole: Styled, limits: Limits) -> list[Styled]:
    return Splitter().split(whole, limits)


class Splitter:
    """Splits a growing text, measuring again only the parts that have changed. For one channel."""

    def __init__(self) -> None:
        self._pages: dict[int, tuple[Styled, _Page]] = {}

    def split(self, whole: Styled, limits: Limits) -> list[Styled]:
        """Cut the text into messages.

        Each cut depends only on the text near it, so parts stay put while the text grows.
        """
        known, self._pages = self._pages, {}
        carried: tuple[Span, ...] = ()
        start = taken = 0
        while start < len(whole.text):
            stop = start + limits.length + 1
            reach = bisect_left(whole.spans, stop, taken, key=lambda span: span.start)
            carried = tuple(s for s in (*carried, *whole.spans[taken:reach]) if s.end > start)
            window, taken = Styled(whole.text, carried).cut(start, stop), reach
            if start not in known or known[start][0] != window:
                known[start] = (window, _first_page(window, limits))
            self._pages[start] = known[start]
            start += known[start][1].length
        return [page.part for _, page in self._pages.values() if page.part.text]


def _first_page(window: Styled, limits: Limits) -> _Page:
    end = _best_end(window, limits)
    text = window.text[:end].rstrip()
    return _Page(window.cut(len(text) - len(text.lstrip("\n")), len(text)), end)


def _best_end(window: Styled, limits: Limits) -> int:
    def too_big(end: int) -> bool:
        part = window.cut(0, end)
        return len(part.spans) > limits.spans or limits.measure(part) > limits.length

    text = window.text
    if not too_big(len(text)):
        return len(text)
    most = max(1, bisect_left(range(1, len(text)), True, key=too_big))
    for span in window.spans:
        if span.style is Style.BLOCK and most // 2 < span.start < most < span.end:
            return span.start
    for separator in _BREAKS:
        if (found := text.rfind(separator, most // 2, most)) >= 0:
            return found + len(separator)
    end = most
    while end > max(1, most - 16) and (
        _TRAILING_MARK.match(text, end) or text[end - 1] == "\u200d"
    ):
        end -= 1
    return end

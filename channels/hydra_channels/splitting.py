"""Cutting styled text into messages that fit a platform."""

import re
from bisect import bisect_left

from hydra_channels.protocol import Limits
from hydra_channels.styled import Span, Style, Styled

_BREAKS = ("\n\n", "\n", ". ", " ")
# Marks that belong to the character before them: accents, joiners, emoji variants and skin tones.
_TRAILING_MARK = re.compile("[\u0300-\u036f\u200d\ufe0f\U0001f3fb-\U0001f3ff]")


def split(whole: Styled, limits: Limits) -> list[Styled]:
    """Each cut depends only on the text near it, so parts stay put while the text grows."""
    parts: list[Styled] = []
    starts = [span.start for span in whole.spans]
    carried: tuple[Span, ...] = ()
    start = taken = 0
    while start < len(whole.text):
        stop = start + limits.length + 1
        reach = max(taken, bisect_left(starts, stop))
        carried = tuple(s for s in (*carried, *whole.spans[taken:reach]) if s.end > start)
        window, taken = Styled(whole.text, carried).cut(start, stop), reach
        end = _best_end(window, limits)
        text = window.text[:end].rstrip()
        if text:
            parts.append(window.cut(len(text) - len(text.lstrip("\n")), len(text)))
        start += end
    return parts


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

"""What laying text out needs to know about scripts other than Latin."""

import re
from unicodedata import combining, east_asian_width

_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff"
    "\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
)


def has_unspaced(text: str) -> bool:
    """Whether it has a script that puts no space around a word, or after its punctuation.

    Chinese, Japanese, Thai, Lao, Khmer and Burmese; and Korean, where particles join the word.
    """
    return not text.isascii() and bool(re.search(_UNSPACED, text))  # It is slow to compile.


def columns(text: str) -> int:
    """The text's width in a monospaced font."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)

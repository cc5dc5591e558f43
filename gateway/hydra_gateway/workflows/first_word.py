"""The word that may come before a request to choose its lane or mode, as phones type it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_AROUND = r"""\s*([-–—"'“‘„`<\[]*)((?a:{}))(["'”’“`>\]]?(?:[:,.]|\s+[-–—])?)(\s+|$)"""


class Opening(NamedTuple):
    word: str | None
    rest: str
    is_set_off: bool
    """By punctuation or a line break, so that it cannot be the request's own first word."""


def opening(text: str, choices: Iterable[str]) -> Opening:
    if not (found := re.match(_AROUND.format("|".join(choices)), text, re.IGNORECASE)):
        return Opening(None, text, is_set_off=False)
    is_set_off = bool(found[1] or found[3] or "\n" in found[4])
    return Opening(found[2].lower(), text[found.end() :], is_set_off)

"""Naming controls after the text beside them, since many have no name of their own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hydra_computer_use.screen import HOLDS_A_VALUE, SWITCHES, Element, Role

_LABELLED = (*HOLDS_A_VALUE, *SWITCHES, Role.PASSWORD)
_ON_A_LINE = (*_LABELLED, Role.BUTTON, Role.TEXT)
_REQUIRED = "*"
_WIDEST_GAP = 40
"""Between a switch and a caption that follows it."""


def labelled(elements: Sequence[Element]) -> tuple[Element, ...]:
    """A text names one control at most. Where it is unclear which, it names none."""
    seen = {n: e for n, e in enumerate(elements) if e.in_view and e.role in _ON_A_LINE}
    seen = {n: e for n, e in seen.items() if e.role is not Role.TEXT or e.name != _REQUIRED}
    unnamed = (n for n, each in seen.items() if each.role in _LABELLED and not each.name)
    candidates, named = {n: _texts_beside(seen[n], seen) for n in unnamed}, list(elements)
    # A control with a single candidate settles it, which may leave its neighbour with one.
    while settled := {n: min(texts) for n, texts in candidates.items() if len(texts) == 1}:
        claims = Counter(settled.values())
        for n, text in settled.items():
            if claims[text] == 1:
                named[n] = replace(seen[n], name=seen[text].name.rstrip(": "))
        candidates = {n: texts - claims.keys() for n, texts in candidates.items()}
    return tuple(named)


def _texts_beside(control: Element, seen: dict[int, Element]) -> set[int]:
    """The text on its left, and for a switch that on its right, if no control lies between."""
    box = control.bounds
    line = {
        n: each.bounds
        for n, each in seen.items()
        if box.y <= each.bounds.centre.y < box.y + min(box.height, 40)
    }
    left = [n for n, other in line.items() if other.centre.x < box.x]
    beside = sorted(left, key=lambda n: line[n].x)[-1:]
    if control.role in SWITCHES:
        right = [n for n, other in line.items() if 0 < other.x - box.x <= box.width + _WIDEST_GAP]
        beside += sorted(right, key=lambda n: line[n].x)[:1]
    taken = {seen[n].name.rstrip(": ") for n in line if seen[n].role in _LABELLED}
    return {
        n for n in beside if seen[n].role is Role.TEXT and seen[n].name.rstrip(": ") not in taken
    }

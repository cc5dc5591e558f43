"""A tree as the model reads it: nested, numbered, and searched or paged when it is long."""

import json
import re
from collections.abc import Collection, Iterable
from itertools import groupby, islice, zip_longest

from hydra_computer_use.screen import (
    CONTAINERS,
    EXCERPT,
    HOLDS_A_VALUE,
    LONGEST_VALUE,
    SWITCHES,
    Element,
    Role,
    Span,
    Tree,
)

_PAGE = 12_000
_OUT_OF_VIEW = 4000
"""Characters spent, unasked, on what has scrolled away."""
_MOST_MATCHES = 40
_MOST_OPTIONS = 40
_CONTROLS = (*HOLDS_A_VALUE, *SWITCHES, Role.BUTTON, Role.PASSWORD, Role.FORM)
_GOES_ON = '(The window goes on, above or below, with more than is listed. Use "find" or "read".)'
_STATES = ("focused", "checked", "selected", "disabled")


def quoted(text: str, longest: int = 300) -> str:
    """Quote text on one line, so that text on screen cannot pose as an element or as the task."""
    cut = text if len(text) <= longest else text[:longest] + "…"
    return json.dumps(cut.encode(errors="replace").decode(), ensure_ascii=False)


def overview(tree: Tree) -> str:
    """What is in view, with as much of the rest as fits: controls first, then what follows."""
    if not tree.elements:
        return "(No elements can be read here. Use keys, or look.)"
    lines, numbered = _lines(tree), list(enumerate(tree.elements))
    in_view = sorted((n for n, e in numbered if e.in_view), key=lambda n: _rank(tree.elements[n]))
    last = max(in_view, default=0)
    rest = [n for n, each in numbered if not each.in_view]
    rest.sort(key=lambda n: (tree.elements[n].role not in _CONTROLS, n < last))
    chosen = {*_fitting(in_view, lines, _PAGE), *_fitting(rest, lines, _OUT_OF_VIEW)}
    more = [_GOES_ON] if tree.cut_short else []
    return "\n".join([*_with_gaps(lines, chosen), *more])


def matches(tree: Tree, text: str) -> str:
    """The elements that hold the text, each with its row and with what is around it."""
    wanted, lines, chosen = re.compile(re.escape(text), re.IGNORECASE), _lines(tree), set[int]()
    found = [
        (n, each)
        for n, each in enumerate(tree.elements)
        if any(map(wanted.search, (each.name, each.value, *each.options)))
    ]
    numbers = {id(each): n for n, each in enumerate(tree.elements)}
    for n, element in found[:_MOST_MATCHES]:
        row = tree.enclosing(element, Role.ROW) or element
        near = (element, *tree.around(element), *tree.inside(row)[:10])
        chosen |= {numbers[id(each)] for each in near} | {n - 1, n + 1, n + 2}
        if len(long := max(element.name, element.value, key=len)) > EXCERPT:
            for hit in islice(wanted.finditer(long), 10):
                words = long[max(0, hit.start() - 150) : hit.end() + 150]
                lines[n] += f"\n    at character {hit.start()}: {quoted(words, 500)}"
    shown = _fitting(sorted(chosen & set(range(len(lines)))), lines, _PAGE)
    heading = f"Elements that hold {quoted(text)}: {len(found)}."
    if not found:
        return f"{heading}\n{overview(tree)}"
    return "\n".join([heading, *_with_gaps(lines, set(shown)), *_unread(tree)])


def page(tree: Tree, number: int) -> str:
    pages: list[list[str]] = [[]]
    room = _PAGE
    for line in _lines(tree):
        if (room := room - len(line)) < 0:
            pages.append([])
            room = _PAGE - len(line)
        pages[-1].append(line)
    number = min(number, len(pages))
    return "\n".join([f"Page {number} of {len(pages)}:", *pages[number - 1], *_unread(tree)])


def text_page(element: Element, number: int) -> str:
    text = element.value or element.name
    count = max(1, -(-len(text) // _PAGE))
    number = min(number, count)
    part = quoted(text[(number - 1) * _PAGE : number * _PAGE], _PAGE)
    return f"Page {number} of {count} of the text of the {element.role}: {part}"


def _unread(tree: Tree) -> list[str]:
    return ["(The window holds more than can be read at once. Scroll.)"] if tree.cut_short else []


def _rank(element: Element) -> tuple[bool, bool]:
    return not element.focused, element.role not in (*_CONTROLS, *CONTAINERS)


def _fitting(numbers: Iterable[int], lines: list[str], room: int) -> list[int]:
    return [n for n in numbers if (room := room - len(lines[n])) >= 0]


def _with_gaps(lines: list[str], chosen: Collection[int]) -> Iterable[str]:
    for is_shown, run in groupby(range(len(lines)), chosen.__contains__):
        shown = [lines[n] for n in run]
        yield from shown if is_shown else [f"({len(shown)} elements left out)"]


def _lines(tree: Tree) -> list[str]:
    lines: list[str] = []
    for each, following in zip_longest(tree.elements, tree.elements[1:]):
        is_empty = each.in_view and not (following and following.depth > each.depth)
        is_opaque = each.role is Role.CANVAS or (each.role is Role.GROUP and each.focused)
        remark = " (what it shows cannot be read)" if is_empty and is_opaque else ""
        lines.append(f"{' ' * each.depth}[{len(lines) + 1}] {_line(each)}{remark}")
    return lines


def _line(element: Element) -> str:
    words = [str(element.role), quoted(element.name, EXCERPT) if element.name else ""]
    if element.role is Role.TERMINAL:  # Its news is at the end.
        words.append(f"= {quoted(element.value.rstrip()[-2 * EXCERPT :], 2 * EXCERPT)}")
    elif element.value or element.role in HOLDS_A_VALUE:
        words.append(_value(element))
    if options := element.options:
        more = f", and {len(options) - _MOST_OPTIONS} more" if options[_MOST_OPTIONS:] else ""
        words.append(f"offers {', '.join(quoted(o, 120) for o in options[:_MOST_OPTIONS])}{more}")
    words += (state for state in _STATES if getattr(element, state))
    return " ".join(filter(None, [*words, "" if element.in_view else "(out of view)"]))


def _value(element: Element) -> str:
    """The text, or the part around the caret, and where the caret is."""
    text, (start, end) = element.value, element.selection or Span(0, 0)
    first = max(0, min((start + end - EXCERPT) // 2, len(text) - EXCERPT))
    notes = []
    if len(text) > EXCERPT:
        total = f"over {LONGEST_VALUE}" if len(text) >= LONGEST_VALUE else len(text)
        notes.append(f"only characters {first} to {first + EXCERPT} of {total}")
        if first + EXCERPT < len(text) < LONGEST_VALUE:
            notes.append(f"it ends {quoted(text[-150:])}")
    if text and element.selection:
        if end - start >= len(text):
            notes.append("all selected")
        elif end > start:
            notes.append(f"selection {quoted(text[start:end], 80)}")
        elif 0 < end < len(text):
            notes.append(f"caret after {quoted(text[max(0, end - 30) : end])}")
        else:
            notes.append("caret at the end" if end else "caret at the start")
    shown = f"= {quoted(text[first : first + EXCERPT], EXCERPT)}"
    return f"{shown} ({'; '.join(notes)})" if notes else shown

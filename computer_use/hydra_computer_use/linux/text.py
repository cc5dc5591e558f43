"""Reading the text of fields, terminals and web content over AT-SPI."""

from dataclasses import replace

from hydra_computer_use.linux.bus import Node, attribute, method
from hydra_computer_use.linux.nodes import Nodes
from hydra_computer_use.screen import EXCERPT, LONGEST_VALUE, TERMINAL_TAIL, Element, Role, Span

HOLDS_PROSE = (Role.DIALOG, Role.FORM, Role.GROUP, Role.ITEM, Role.TEXT)
_EMBEDDED = "\ufffc"  # Stands for a child in its parent's text.


def as_plain_text(
    nodes: Nodes, node: Node, element: Element, *, is_firefox: bool
) -> tuple[Element, bool]:
    """Web content that holds only text is read in one go, not one run of words at a time.

    Also says whether that was all of it, so that its children need no reading.
    """
    text = (nodes.call(method(node, "Text.GetText", "ii", 0, -1))[0] or "").strip()
    if element.role is Role.GROUP and element.name:
        [said] = nodes.call(method(node, "Accessible.GetAttributes"))
        if (said or {}).get("name-from") == "contents":  # As a cell of a table for layout is.
            element = replace(element, name="")
    if _EMBEDDED in text and is_firefox and element.role in HOLDS_PROSE:
        # The words between its children. It stays a group, so that they are no control's name.
        words = " … ".join(filter(None, map(str.strip, text.split(_EMBEDDED))))
        if any(map(str.isalnum, words)) and not element.name:
            role = Role.ITEM if element.role is Role.ITEM else Role.GROUP
            return replace(element, role=role, name=words[:LONGEST_VALUE]), False
    if not text or _EMBEDDED in text:
        return element, False
    role = Role.TEXT if element.role is Role.GROUP and not element.name else element.role
    if element.name and text not in element.name and role in (Role.GROUP, Role.TEXT):
        return replace(element, value=text[:LONGEST_VALUE]), True
    return replace(element, role=role, name=element.name or text[:LONGEST_VALUE]), True


def with_text(nodes: Nodes, node: Node, element: Element, kind: str) -> Element:
    """A field or a terminal, with its text and selection."""
    length, caret, span = nodes.call(
        attribute(node, "Text", "CharacterCount"),
        attribute(node, "Text", "CaretOffset"),
        method(node, "Text.GetNSelections"),
    )
    length, is_terminal = length or 0, element.role is Role.TERMINAL
    start = max(0, length - TERMINAL_TAIL) if is_terminal else 0
    wanted = method(node, "Text.GetText", "ii", start, min(length, start + LONGEST_VALUE))
    text = (nodes.call(wanted)[0] or "") if length else ""
    if not text and kind == "spin button" and element.in_page:
        [said] = nodes.call(method(node, "Accessible.GetAttributes"))  # "PM" has the number 2.
        text = (said or {}).get("valuetext") or nodes.number(node)
        text = "" if text == "0" else text
    selection = None
    if element.focused and not is_terminal and caret is not None and caret >= 0:
        ends = span and nodes.call(method(node, "Text.GetSelection", "i", 0))[0]
        selection = Span(*sorted(ends or (caret, caret)))
    if _EMBEDDED in text and element.in_page:
        outline, text = text, _expanded(nodes, node, text)
        if selection == (0, length):
            selection = Span(0, len(text))
        else:
            selection = _long_selection(nodes, node, outline, selection)
    return replace(element, value=text, selection=selection)


def _long_selection(nodes: Nodes, node: Node, outline: str, span: Span | None) -> Span | None:
    """A rich text's selection, if overwriting it must ask.

    It is rough, because the offsets count each paragraph as one character.
    """
    if not span or span.start == span.end:
        return None
    start, end = (len(_expanded(nodes, node, outline[:each])) for each in span)
    return Span(start, end) if end - start > EXCERPT else None


def _expanded(nodes: Nodes, node: Node, text: str) -> str:
    """A rich text, with that of its paragraphs and links in their places."""
    children = nodes.all_children(node) if _EMBEDDED in text and nodes.limits.take() else []
    kinds = nodes.call(*(method(each, "Accessible.GetRoleName") for each in children))
    for inner, kind in zip(children, kinds, strict=True):
        if kind not in ("static", "password text"):
            words = nodes.call(method(inner, "Text.GetText", "ii", 0, -1))[0] or ""
            words = _expanded(nodes, inner, words) + ("" if kind == "link" else "\n")
            text = text.replace(_EMBEDDED, words, 1)
    return text.replace(_EMBEDDED, "…").removesuffix("\n")

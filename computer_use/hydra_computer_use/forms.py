"""What submits a form in a web page, going by its structure and not by its words."""

import re
from collections.abc import Iterable
from itertools import takewhile

from hydra_computer_use.screen import HOLDS_A_VALUE, SWITCHES, Element, Role, Tree

_INPUTS = (*HOLDS_A_VALUE, *SWITCHES, Role.PASSWORD)
_SEARCH = re.compile(r"search\b|find$", re.IGNORECASE)


def press_may_submit(tree: Tree, button: Element) -> bool:
    """Only a button that comes before its form's first submit button is known not to."""
    if not (form := tree.enclosing(button, Role.FORM)):
        # A form with another role is not in the tree, and a button may lie outside its form.
        inputs = [e for e in _before(button, tree.elements) if e.in_page and e.role in _INPUTS]
        return button.is_default and not _only_searches(inputs[-1:])
    inside = tree.inside(form)
    first = next((each for each in inside if each.is_default), None)
    is_earlier = first and any(each is button for each in _before(first, inside))
    return not (is_earlier or _only_searches(inside))


def return_may_submit(tree: Tree, focus: Element) -> bool:
    if focus.role in (Role.BUTTON, Role.LINK) or not focus.in_page:
        return False
    if form := tree.enclosing(focus, Role.FORM):
        return not _only_searches(tree.inside(form))
    if focus.role not in _INPUTS or focus.role is Role.TEXT_AREA or _only_searches([focus]):
        return False
    defaults = (e for e in tree.elements if e.is_default and not tree.enclosing(e, Role.FORM))
    return any(press_may_submit(tree, each) for each in defaults)


def breaks_lines_with_shift(tree: Tree, field: Element | None) -> bool:
    """Whether it is a text area in which a script may send on Return, but not with Shift.

    Not just any in a page: in a notebook, it is Shift+Return that runs a cell.
    """
    if not field or field.role is not Role.TEXT_AREA:
        return False
    return bool(tree.enclosing(field, Role.FORM)) or (field.in_page and holds_a_message(field))


def holds_a_message(field: Element) -> bool:
    return bool(re.search("message|reply|comment|chat", field.name, re.IGNORECASE))


def _only_searches(elements: Iterable[Element]) -> bool:
    inputs = [each for each in elements if each.role in _INPUTS]
    return len(inputs) == 1 and bool(_SEARCH.match(inputs[0].name))


def _before(element: Element, elements: Iterable[Element]) -> list[Element]:
    return list(takewhile(lambda each: each is not element, elements))

"""What submits a form, going by its structure where that can be read."""

import re
from collections.abc import Iterable
from itertools import takewhile

from hydra_computer_use.screen import HOLDS_A_VALUE, SWITCHES, Element, Role, Tree

_INPUTS = (*HOLDS_A_VALUE, *SWITCHES, Role.PASSWORD)
_SENDS = re.compile(r"\b(send|post|submit)", re.IGNORECASE)
# Names that only help to fill a form in. A bare "Add" or "Next" may be what submits it.
_HELPS = re.compile(
    r"\W*(preview|today|now|calendar|browse|(choose|select) (an? )?(files?|dates?|time)"
    r"|(show|hide|toggle|expand|collapse|increase|decrease|increment|decrement)\b.*+"
    r"|add (another|more|one more)\b.*+|(add|insert) (an? |new )?(row|line|field)"
    r"|more( options)?|bold|italic|underline|help)\W*|[+−-]",
    re.IGNORECASE,
)
_SEARCH = re.compile(r"search\b|find$", re.IGNORECASE)


def only_helps(button: Element) -> bool:
    """Whether a button says that it opens something, or has one of a few names."""
    return bool(_HELPS.fullmatch(button.name)) or (button.shows_more and not button.is_default)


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
    """Whether it is a text area that may send on Return, but not with Shift.

    Not just any: in a notebook, it is Shift+Return that runs a cell.
    """
    if not field or field.role is not Role.TEXT_AREA:
        return False
    if tree.enclosing(field, Role.FORM) or holds_a_message(field):
        return True
    is_in_dialog = not field.in_page and tree.is_dialog
    buttons = (e for e in tree.elements if e.role is Role.BUTTON and e.in_page == field.in_page)
    return is_in_dialog or any(map(sends, buttons))


def sends(button: Element) -> bool:
    return bool(_SENDS.search(button.name))


def holds_a_message(field: Element) -> bool:
    return bool(re.search("message|reply|comment|chat", field.name, re.IGNORECASE))


def drawn_over(tree: Tree, index: int) -> str:
    """What has been chosen in a field that suggests, which stays empty under a text."""
    field, beside = tree.elements[index], tree.elements[max(0, index - 1) : index + 2]
    over = (e.name for e in beside if e.role is Role.TEXT and e.bounds.within(field.bounds))
    return next(over, "") if field.in_page and field.shows_more else ""


def _only_searches(elements: Iterable[Element]) -> bool:
    inputs = [each for each in elements if each.role in _INPUTS]
    return len(inputs) == 1 and bool(_SEARCH.match(inputs[0].name))


def _before(element: Element, elements: Iterable[Element]) -> list[Element]:
    return list(takewhile(lambda each: each is not element, elements))

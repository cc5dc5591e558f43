"""Which input opens a file in a file manager. Its window does not say which files would run."""

import re

from hydra_computer_use.keys import Chord
from hydra_computer_use.screen import CONTAINERS, TAKES_TEXT, Point, Role, Tree

_APPS = re.compile(
    r"(org\.\w+\.)?(finder|path finder|forklift|files|nautilus|thunar|xfdesktop|dolphin|krusader"
    r"|nemo|caja|pcmanfm|spacefm|doublecmd)(-desktop|-qt)?",
    re.IGNORECASE,
)
_IN_A_VIEW = (*CONTAINERS, Role.CANVAS, Role.IMAGE, Role.ITEM, Role.ROW, Role.TEXT)
_OPENS = re.compile(r"(open|launch)\b(?! (parent|location|in new (tab|window)))", re.IGNORECASE)


def command_opens(tree: Tree, *names: str) -> bool:
    """`names` are a control's, or those along a menu path."""
    return is_in_front(tree) and any(map(_OPENS.match, names))


def double_click_opens(tree: Tree, at: Point) -> bool:
    is_in_text = any(each.focused and each.role in TAKES_TEXT for each in tree.under(at))
    return is_in_front(tree) and not is_in_text


def click_may_open(tree: Tree, at: Point) -> bool:
    """Whether the point is among the files. All but Finder can be set to open one on a click."""
    if not is_in_front(tree) or tree.app == "Finder" or tree.is_dialog or not tree.bounds:
        return False
    under = tree.under(at)
    if any(each.role not in _IN_A_VIEW for each in under):
        return False
    views = [each for each in under if each.role in (Role.LIST, Role.SCROLL_AREA)]
    is_in_sidebar = views and views[0].bounds.width < tree.bounds.width / 3
    return not is_in_sidebar and bool(views or not any(each.name for each in under))


def is_selected_with_others(tree: Tree, at: Point) -> bool:
    """The cells of one row count as one file."""
    file = next((each for each in tree.under(at) if each.selected), None)
    if not file or not (view := tree.enclosing(file, Role.LIST)):
        return False
    return any(each.selected and each.bounds.y != file.bounds.y for each in tree.inside(view))


def keys_open(tree: Tree, chord: Chord) -> bool:
    if not is_in_front(tree):
        return False
    if chord.key in ("o", "down"):
        return bool(set(chord.modifiers) - {"shift"})
    if tree.app == "Finder":  # There Return renames, and Space previews.
        return False
    role = tree.focus.role if tree.focus else None
    if role in TAKES_TEXT:  # The location bar opens a file whose path it is given.
        is_renaming = tree.is_dialog or (tree.focus and "name" in tree.focus.name.lower())
        return chord.key == "return" and not is_renaming
    return chord.key in ("return", "space") and role not in (Role.BUTTON, Role.CHECKBOX)


def is_in_front(tree: Tree) -> bool:
    return bool(_APPS.fullmatch(tree.app))

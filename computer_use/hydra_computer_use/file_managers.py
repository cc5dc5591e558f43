"""Which input opens a file in a file manager. Its window does not say which files would run."""

import re

from hydra_computer_use.keys import Chord
from hydra_computer_use.screen import TAKES_TEXT, Point, Role, Tree

_APPS = re.compile(
    r"(org\.\w+\.)?(finder|path finder|forklift|files|nautilus|thunar|xfdesktop|dolphin|krusader"
    r"|nemo|caja|pcmanfm|spacefm|doublecmd)(-desktop|-qt)?",
    re.IGNORECASE,
)
_OPENS = re.compile(r"(open|launch)\b(?! (parent|location|in new (tab|window)))", re.IGNORECASE)


def command_opens(tree: Tree, *names: str) -> bool:
    """`names` are a control's, or those along a menu path."""
    return _is_in_front(tree) and any(map(_OPENS.match, names))


def double_click_opens(tree: Tree, at: Point) -> bool:
    is_in_text = any(each.focused and each.role in TAKES_TEXT for each in tree.under(at))
    return _is_in_front(tree) and not is_in_text


def keys_open(tree: Tree, chord: Chord) -> bool:
    if not _is_in_front(tree):
        return False
    if chord.key in ("o", "down"):
        return bool(set(chord.modifiers) - {"shift"})
    if tree.app == "Finder":  # There Return renames, and Space previews.
        return False
    role = tree.focus.role if tree.focus else None
    if role in TAKES_TEXT:  # The location bar opens a file whose path it is given.
        return chord.key == "return" and not tree.is_dialog
    return chord.key in ("return", "space") and role not in (Role.BUTTON, Role.CHECKBOX)


def _is_in_front(tree: Tree) -> bool:
    return bool(_APPS.fullmatch(tree.app))

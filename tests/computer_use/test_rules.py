"""Which steps ask, which replies are refused, and how far a reading goes."""

import json
import time

import pytest

from hydra_computer_use import actions, safety
from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.keys import chord
from hydra_computer_use.screen import Element, Point, Rect, Role, Tree
from hydra_computer_use.tree_walk import WalkLimits, walk

BOX = Rect(0, 0, 100, 20)


def window(*elements, app="Notes", **more):
    return Tree(app, elements=elements, **more)


def focused(role, name=""):
    return Element(role, name, BOX, focused=True)


def button(name):
    return Element(Role.BUTTON, name, Rect(0, 50, 100, 20))


FIELD = focused(Role.FIELD, "Title")
ASKS_TO_DELETE = Element(Role.TEXT, "Delete 3 files?", BOX)


@pytest.mark.parametrize(
    ("tree", "keys", "asks"),
    [
        (window(FIELD), "return", False),
        (window(FIELD), "cmd+s", False),
        (window(FIELD), "backspace", False),
        (window(FIELD, button("Send")), "return", True),
        (window(FIELD, button("Send")), "tab", False),
        (window(focused(Role.FIELD, "Message Sam")), "return", True),
        (window(FIELD), "cmd+return", True),
        (window(FIELD), "cmd+shift+d", True),
        (window(focused(Role.ITEM, "report")), "delete", True),
        (window(focused(Role.BUTTON, "Buy now")), "space", True),
        (window(focused(Role.BUTTON, "Next")), "space", False),
        (window(), "return", True),
        (window(FIELD, app="iTerm2"), "up", True),
    ],
)
def test_keys(tree, keys, asks):
    assert bool(safety.about_keys(tree, chord(keys))) is asks


@pytest.mark.parametrize(
    ("tree", "asks"),
    [
        (window(button("OK")), False),
        (window(button("OK"), ASKS_TO_DELETE, is_dialog=True), True),
        (window(button("Cancel"), ASKS_TO_DELETE, is_dialog=True), False),
        (window(button("Move to Trash")), True),
        (window(button("Remind Me Later")), False),
        (window(), True),
    ],
)
def test_clicks(tree, asks):
    assert bool(safety.about_click(tree, Point(50, 60), "")) is asks


def test_a_line_break_cannot_press_return_in_a_field():
    with pytest.raises(DesktopError):
        safety.about_typing(window(FIELD, button("Send")), FIELD, "hello\n")


@pytest.mark.parametrize("text", ["hello\r", "me\thunter2", "\x1b", "\x08"])
def test_text_cannot_smuggle_other_keys(text):
    with pytest.raises(actions.Unreadable):
        actions.parse(json.dumps({"action": "type", "text": text}))


def test_a_reading_that_is_out_of_time_stops_and_says_so():
    allowance = WalkLimits()

    class Endless:
        def element(self, node):
            if node == 5:
                allowance.deadline = time.monotonic()
            return Element(Role.BUTTON, str(node), BOX)

        def children(self, node, in_view):
            return [node + 1]

    tree = walk(Endless(), [0], Tree(), allowance)
    assert (tree.visited, tree.cut_short) == (6, True)

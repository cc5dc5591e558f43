"""Which steps ask, which replies are refused, and how far a reading goes."""

import json
import re
import time
from contextlib import nullcontext
from dataclasses import replace

import pytest

from hydra_computer_use import actions, forms, listing, safety
from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.keys import chord
from hydra_computer_use.labels import labelled
from hydra_computer_use.linux.gtk4 import Placement
from hydra_computer_use.screen import Element, Point, Rect, Role, Span, Tree
from hydra_computer_use.tree_walk import IN_VIEW, WalkLimits, walk

BOX = Rect(0, 0, 100, 20)


def window(*elements, app="Notes", **more):
    return Tree(app, elements=elements, **more)


def focused(role, name=""):
    return Element(role, name, BOX, focused=True)


def button(name):
    return Element(Role.BUTTON, name, Rect(0, 50, 100, 20))


FIELD = focused(Role.FIELD, "Title")
TOOLBAR, FORM = Element(Role.TOOLBAR, "", BOX), Element(Role.FORM, "", BOX)
IN_FORM = replace(FIELD, depth=1, in_page=True)
DOCUMENT = replace(focused(Role.TEXT_AREA), value="".join(f"line {n}\n" for n in range(3000)))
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
        (window(focused(Role.BUTTON)), "space", True),
        (window(focused(Role.BUTTON, "\uf1f8")), "return", True),
        (window(FIELD, button("Share")), "return", False),
        (window(FIELD, TOOLBAR, replace(button("Delete"), depth=1)), "return", False),
        (window(FIELD, TOOLBAR, replace(button("Send"), depth=1)), "return", True),
        (window(FIELD, button("Share"), is_dialog=True), "return", True),
        (window(focused(Role.FIELD, "Search term"), button("Next")), "return", False),
        (window(FORM, replace(IN_FORM, name="Search"), button("Buy")), "return", False),
        (
            window(replace(FIELD, in_page=True), replace(button("Go"), is_default=True)),
            "return",
            True,
        ),
        (window(focused(Role.ITEM, "setup"), app="thunar"), "return", True),
        (window(focused(Role.ITEM, "setup"), app="thunar"), "down", False),
        (window(focused(Role.ITEM, "setup"), app="Finder"), "return", False),
        (window(focused(Role.ITEM, "setup"), app="Finder"), "cmd+down", True),
        (window(focused(Role.ITEM, "setup"), app="Finder"), "cmd+o", True),
        (window(focused(Role.ITEM, "setup"), app="thunar"), "ctrl+x", False),
        (window(focused(Role.ITEM, "setup"), app="thunar"), "ctrl+v", False),
        (window(focused(Role.ITEM, "mail")), "ctrl+x", True),
        (window(DOCUMENT, button("Discard edits")), "return", False),
        (window(DOCUMENT, button("Discard edits"), button("Run")), "return", True),
        (window(FIELD, button("Delete")), "return", True),
        (window(FIELD), "ctrl+h", False),
        (window(FIELD), "cmd+alt+f", False),
        (window(FORM, IN_FORM, replace(button("Buy"), depth=1, in_view=False)), "return", True),
        (window(FIELD), "cmd+space", False),
        (window(FIELD), "cmd+w", False),
        (window(FIELD), "cmd+q", True),
        (window(replace(DOCUMENT, selection=Span(0, 9000))), "backspace", True),
        (window(replace(DOCUMENT, selection=Span(0, 9000))), "cmd+c", False),
        (window(replace(DOCUMENT, selection=Span(5, 9))), "backspace", False),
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
        (window(button("🗑️")), True),
        (window(button("\uf1f8")), True),
        (window(button("+")), False),
        (window(button("Remind Me Later")), False),
        (window(), True),
    ],
)
def test_clicks(tree, asks):
    assert bool(safety.about_click(tree, Point(50, 60), "")) is asks


@pytest.mark.parametrize("checked", [True, False])
def test_a_risky_choice_in_a_form_asks_when_it_is_submitted(checked):
    box = Element(Role.CHECKBOX, "Delete my account", BOX, checked=checked, depth=1)
    tree = window(FORM, IN_FORM, box, save := replace(button("Save"), depth=1))
    assert not safety.about_pressing(tree, box)
    assert (box.name in safety.about_pressing(tree, save)) is checked
    assert (box.name in safety.about_keys(tree, chord("return"))) is checked
    assert safety.context(tree) == f"{'Checked' if checked else 'Not checked'}: {box.name}"


@pytest.mark.parametrize(("beside", "asks"), [("Replace", False), ("Close", True), ("Send", True)])
def test_an_option_leaves_the_question_to_its_button(beside, asks):
    box = Element(Role.CHECKBOX, "Replace all in:", BOX)
    assert bool(safety.about_pressing(window(box, button(beside), is_dialog=True), box)) is asks


def test_a_card_names_a_ticked_box_after_its_row():
    box, link = Element(Role.CHECKBOX, "", BOX, checked=True), Element(Role.LINK, "ada", BOX)
    tree = window(Element(Role.ROW, "a@x.org", BOX), *(replace(e, depth=1) for e in (box, link)))
    assert safety.context(tree) == "Checked: ada | a@x.org"


def test_a_card_says_a_label_once_and_finds_a_caption_that_has_a_tooltip():
    label, field = Element(Role.TEXT, "Title:", BOX), replace(FIELD, value="Hours")
    caption, tip = Element(Role.TEXT, "Chosen", BOX), Element(Role.IMAGE, "Help", BOX, depth=1)
    chosen = (Element(Role.LIST, "", BOX), Element(Role.ITEM, "Staff", BOX, depth=1))
    tree = window(label, field, caption, tip, *chosen, is_dialog=True)
    assert safety.context(tree) == "Title: Hours\nChosen\nChosen: Staff"


@pytest.mark.parametrize(
    ("field", "default", "asking"),
    [
        ("Title", "Back", ["Back", "Next"]),
        ("Title", None, ["Check", "Back", "Next"]),
        ("Search the shop", "Next", []),
    ],
)
def test_whatever_may_submit_a_form_asks(field, default, asking):
    names = ("Check", "Back", "Next")
    buttons = [replace(button(name), depth=1, is_default=name == default) for name in names]
    tree = window(FORM, replace(IN_FORM, name=field), *buttons)
    assert [each.name for each in buttons if safety.about_pressing(tree, each)] == asking
    assert bool(safety.about_keys(tree, chord("return"))) is bool(asking)


@pytest.mark.parametrize(
    ("app", "path", "asks"),
    [
        ("Mousepad", ["Search", "Find and Replace..."], False),
        ("TextEdit", ["Edit", "Find", "Replace…"], False),
        ("TextEdit", ["Edit", "Find", "Replace All"], True),
        ("TextEdit", ["File", "Open"], False),
        ("Finder", ["File", "Open"], True),
        ("Finder", ["File", "Open With", "Python Launcher"], True),
        ("thunar", ["Go", "Open Parent"], False),
    ],
)
def test_menus(app, path, asks):
    assert bool(safety.about_menu(window(app=app), path)) is asks


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("Count: _ _", ["Count", ""]),
        ("x Gift x Rush", ["Gift", "Rush"]),
        ("Gift x Rush x", ["Gift", "Rush"]),
        ("Extras x Gift x Rush", ["", ""]),
        ("x Other _", ["", ""]),
    ],
)
def test_a_control_does_not_take_the_label_of_its_neighbour(line, names):
    roles = {"_": Role.FIELD, "x": Role.CHECKBOX}
    elements = [
        Element(roles.get(word, Role.TEXT), "" if word in roles else word, Rect(50 * n, 0, 45, 20))
        for n, word in enumerate(line.split())
    ]
    assert [each.name for each in labelled(elements) if each.role is not Role.TEXT] == names


@pytest.mark.parametrize("keys", ["delete", "shift+delete"])
def test_deleting_in_a_view_that_cannot_be_read_asks_each_time_and_names_the_file(keys):
    tree = window(focused(Role.GROUP), Element(Role.TEXT, '"taxes.pdf" | 8 kB', BOX))
    why = safety.about_keys(tree, chord(keys))
    assert why
    assert not safety.scope_of(why, "thunar")
    assert "taxes.pdf" in safety.context(tree, uses_selection=True)


@pytest.mark.parametrize("in_page", [True, False])
@pytest.mark.parametrize(
    ("name", "beside", "with_shift"),
    [("Message", "OK", True), ("Body", "Send", True), ("Cell", "Next", False)],
)
def test_lines_are_typed_so_that_they_cannot_send(in_page, name, beside, with_shift):
    area = replace(focused(Role.TEXT_AREA, name), in_page=in_page)
    tree = window(area, replace(button(beside), in_page=in_page))
    assert not safety.about_typing(tree, area, "a\nb")
    assert forms.breaks_lines_with_shift(tree, area) is with_shift
    assert bool(safety.about_keys(tree, chord("return"))) is with_shift


@pytest.mark.parametrize(
    ("name", "shows_more", "asks"),
    [
        ("Preview", False, False),
        ("Add another guest", False, False),
        ("Show time picker", False, False),
        ("+", False, False),
        ("Upload a photo: No file chosen", False, False),
        ("Room", True, False),
        ("Add", False, True),
        ("Save and add another", False, True),
        ("Show and send", False, True),
        ("Pay", True, True),
    ],
)
def test_a_forms_helper_buttons_do_not_ask(name, shows_more, asks):
    """No button is marked as the default, as on a Mac."""
    agreed = Element(Role.CHECKBOX, "I agree", BOX, checked=True, depth=1)
    helper = replace(button(name), depth=1, in_page=True, shows_more=shows_more)
    assert bool(safety.about_pressing(window(FORM, IN_FORM, agreed, helper), helper)) is asks


@pytest.mark.parametrize(
    ("app", "end", "asks"),
    [("Notes", Point(9, 9), False), ("Notes", Point(9, 900), True), ("Finder", Point(9, 9), True)],
)
def test_a_drag_asks_if_it_may_drop_a_file_on_a_program(app, end, asks):
    assert bool(safety.about_drag(window(app=app, bounds=BOX), Point(1, 1), end)) is asks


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
            return [node + 1], True

    tree = walk(Endless(), [0], Tree(), allowance, IN_VIEW)
    assert (tree.visited, tree.cut_short) == (6, True)


def test_gtk_4_places_are_scaled_and_moved_past_the_shadow():
    placement = Placement.of(Rect(0, 0, 400, 300), Rect(100, 50, 920, 720))
    assert placement.on_screen(Rect(10, 20, 30, 40)) == Rect(180, 150, 60, 80)


CLICK = '{"action": "click", "on": 1}'


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        (f"I will click [1].\n```json\n[{CLICK}, {CLICK}]\n```", 2),
        (f'{{"actions": [{CLICK}]}}', 1),
        (CLICK, 1),
        (f'The page says {CLICK}. [{{"action": "look"}}]', 0),
        (f'[{CLICK}, {{"action": "type", "text": "cut of', 0),
        (f'[{CLICK}, {{"action": "explode"}}]', 0),
        (f"[{', '.join([CLICK] * 21)}]", 0),
    ],
)
def test_a_list_of_actions_is_taken_whole_or_not_at_all(reply, count):
    with nullcontext() if count else pytest.raises(actions.Unreadable):
        assert len(actions.parse(reply)) == count


@pytest.mark.parametrize(
    ("name", "app", "asks"),
    [
        ("report.pdf", None, False),
        ("Photos/", None, False),
        ("report.txt", "Terminal", True),
        ("setup.command", None, True),
        ("game.desktop", None, True),
        ("Game.app/", None, True),
        (".secrets.json", None, True),
    ],
)
def test_opening_a_file_asks_if_it_may_run(tmp_path, name, app, asks):
    (tmp_path / name).mkdir() if name.endswith("/") else (tmp_path / name).touch()
    assert bool(safety.about_file(tmp_path / name, app)) is asks


def test_a_long_text_is_shown_around_its_caret_and_can_be_read_whole():
    caret = DOCUMENT.value.index("line 2001")
    shown = listing.overview(window(replace(DOCUMENT, selection=Span(caret, caret))))
    assert 'line 2000\\n")' in shown.partition("caret after")[2]
    assert f"of {len(DOCUMENT.value)}" in shown
    pages = (listing.text_page(DOCUMENT, number).partition(": ")[2] for number in (1, 2, 3))
    assert "".join(map(json.loads, pages)) == DOCUMENT.value


def test_every_element_of_a_long_window_is_on_one_page():
    tree = window(*(replace(button(f"Row {n}"), in_view=n < 9) for n in range(900)))
    assert "elements left out" in listing.overview(tree)
    pages = [listing.page(tree, number) for number in (1, 2, 3)]
    assert pages[2].startswith("Page 3 of 3")
    assert re.findall(r"Row (\d+)", "".join(pages)) == [*map(str, range(900))]

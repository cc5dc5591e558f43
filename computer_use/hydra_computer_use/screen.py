"""What is on a screen. Positions are in the points that clicks use, whatever the pixel density."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple


class Point(NamedTuple):
    x: int
    y: int

    def path_to(self, end: "Point") -> list["Point"]:
        """The stops of a drag. It takes several to start one, and more for its target to accept."""
        parts = (0.1, 0.2, 0.4, 0.6, 0.8, 0.95, 1, 1)
        width, height = end.x - self.x, end.y - self.y
        return [Point(self.x + round(width * p), self.y + round(height * p)) for p in parts]


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> Point:
        return Point(self.x + self.width // 2, self.y + self.height // 2)

    def holds(self, point: Point) -> bool:
        return 0 <= point.x - self.x < self.width and 0 <= point.y - self.y < self.height

    def within(self, other: "Rect") -> "Rect | None":
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Rect(x, y, width, height) if width > 0 and height > 0 else None


class Role(StrEnum):
    BUTTON = "button"
    CANVAS = "canvas"
    CHECKBOX = "checkbox"
    CHOICE = "choice"
    DATE = "date"
    DIALOG = "dialog"
    FIELD = "field"
    FORM = "form"
    GROUP = "group"
    IMAGE = "image"
    ITEM = "item"
    LINK = "link"
    LIST = "list"
    MENU = "menu"
    MENU_ITEM = "menu item"
    PAGE = "page"
    PASSWORD = "password field"
    RADIO = "radio"
    ROW = "row"
    SCROLL_AREA = "scroll area"
    SLIDER = "slider"
    TAB = "tab"
    TERMINAL = "terminal"
    TEXT = "text"
    TEXT_AREA = "text area"
    TOOLBAR = "toolbar"


TAKES_TEXT = (Role.FIELD, Role.TEXT_AREA)
HOLDS_A_VALUE = (*TAKES_TEXT, Role.CHOICE, Role.DATE, Role.SLIDER)
SWITCHES = (Role.CHECKBOX, Role.RADIO)
CONTAINERS = (
    Role.DIALOG,
    Role.FORM,
    Role.GROUP,
    Role.LIST,
    Role.PAGE,
    Role.SCROLL_AREA,
    Role.TOOLBAR,
)
LONGEST_NAME = 4000
LONGEST_VALUE = 1_000_000
TERMINAL_TAIL = 20_000
EXCERPT = 1500
"""How much of a long text the model is shown unasked."""
_TERMINAL = re.compile(
    r"terminal|\Bterm\d?$|console|konsole|alacritty|kitty|ghostty|\bwarp\b|\bhyper\b|tilix"
    r"|terminator|guake|yakuake|rxvt|ptyxis|tabby|^(st|foot|kgx)$|script editor|krunner|rofi",
    re.IGNORECASE,
)


class Span(NamedTuple):
    """Characters of a text, by code point. An empty one is the caret."""

    start: int
    end: int


@dataclass(frozen=True)
class Element:
    role: Role
    name: str
    bounds: Rect
    """Only the part that is in view, if any is."""
    value: str = ""
    """Never read from a password field."""
    focused: bool = False
    checked: bool = False
    selected: bool = False
    disabled: bool = False
    selection: Span | None = None
    options: tuple[str, ...] = field(default=(), compare=False)
    """What a drop-down or a closed menu offers."""
    depth: int = 0
    in_view: bool = True
    in_page: bool = False
    """Whether it is web content."""
    is_default: bool = False
    """Whether it is its form's first submit button. Browsers do not mark the others."""
    shows_more: bool = False
    """Whether it says that it opens a menu, a picker or a section."""
    handle: object = field(default=None, compare=False)
    """The back end's own reference, equal between two readings of the same element."""

    @property
    def is_on(self) -> bool:
        return self.checked if self.role in SWITCHES else self.selected

    def __str__(self) -> str:
        return f"{self.role} “{self.name[:80]}”" if self.name else str(self.role)


class Window(NamedTuple):
    app: str
    title: str
    handle: object = None


@dataclass(frozen=True)
class Tree:
    """The front window's elements, each followed by those inside it.

    An app that offers no tree has none.
    """

    app: str = ""
    window: str = ""
    bounds: Rect | None = None
    is_dialog: bool = False
    elements: tuple[Element, ...] = ()
    is_loading: bool = False
    cut_short: bool = field(default=False, compare=False)
    """Whether the window holds more than was read."""
    visited: int = field(default=0, compare=False)

    @property
    def focus(self) -> Element | None:
        focused = [each for each in self.elements if each.focused]
        return min(focused, key=_focus_rank, default=None)

    def under(self, point: Point) -> list[Element]:
        """The elements at a point, the smallest first. An open menu can lie over other elements."""
        there = (each for each in self.elements if each.in_view and each.bounds.holds(point))
        return sorted(there, key=_area)

    def inside(self, element: Element) -> list[Element]:
        later = self.elements[self._index(element) + 1 :]
        return list(takewhile(lambda each: each.depth > element.depth, later))

    def around(self, element: Element) -> list[Element]:
        """The elements that hold this one, the innermost first."""
        found = [element]
        for each in reversed(self.elements[: self._index(element)]):
            if each.depth < found[-1].depth:
                found.append(each)
        return found[1:]

    def enclosing(self, element: Element, role: Role) -> Element | None:
        return next((each for each in self.around(element) if each.role is role), None)

    def is_option(self, element: Element) -> bool:
        """Whether it is something in a list that can be selected."""
        roles = (Role.ITEM, Role.ROW, Role.TEXT, Role.IMAGE)
        return element.role in roles and bool(self.enclosing(element, Role.LIST))

    def again(self, earlier: Element) -> Element | None:
        """The same element in this reading. A field's label is known only while it is in view."""
        same = (e for e in self.elements if (e.handle, e.role) == (earlier.handle, earlier.role))
        was_unlabelled = not (earlier.name or earlier.in_view)
        return next((each for each in same if was_unlabelled or each.name == earlier.name), None)

    def _index(self, element: Element) -> int:
        return next((n for n, each in enumerate(self.elements) if each is element), 0)


def _area(element: Element) -> int:
    return element.bounds.width * element.bounds.height


def _focus_rank(element: Element) -> tuple[bool, int]:
    return element.role is not Role.PASSWORD, _area(element)


def number_text(number: float) -> str:
    """A control's number with all its digits, but not the noise of a browser's 32-bit floats."""
    return f"{number:.7g}" if abs(number) < 100_000 else f"{number:.15g}"


def names_a_terminal(name: str) -> bool:
    return bool(_TERMINAL.search(name))


def same_name(one: str, other: str) -> bool:
    """Whether two names match loosely. Menus write "Save…" and people write "save"."""
    return one.casefold().strip(" .…:✓") == other.casefold().strip(" .…:✓")

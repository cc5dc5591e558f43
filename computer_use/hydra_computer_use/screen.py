"""What is on a screen. Positions are in the points that clicks use, whatever the pixel density."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Point(NamedTuple):
    x: int
    y: int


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
    FIELD = "field"
    GROUP = "group"
    IMAGE = "image"
    ITEM = "item"
    LINK = "link"
    LIST = "list"
    MENU = "menu"
    MENU_ITEM = "menu item"
    PASSWORD = "password field"
    RADIO = "radio"
    SCROLL_AREA = "scroll area"
    SLIDER = "slider"
    TAB = "tab"
    TERMINAL = "terminal"
    TEXT = "text"
    TEXT_AREA = "text area"


TAKES_TEXT = (Role.FIELD, Role.TEXT_AREA)
LONGEST_VALUE = 4000


@dataclass(frozen=True)
class Element:
    role: Role
    name: str
    bounds: Rect
    """Only the part that is in view."""
    value: str = ""
    """Never read from a password field."""
    focused: bool = False
    checked: bool = False
    selected: bool = False
    disabled: bool = False
    handle: object = field(default=None, compare=False)
    """The back end's own reference, equal between two readings of the same element."""

    def __str__(self) -> str:
        return f"{self.role} “{self.name[:80]}”" if self.name else str(self.role)


@dataclass(frozen=True)
class Tree:
    """The front window, flattened. An app that offers no tree has no elements."""

    app: str = ""
    window: str = ""
    bounds: Rect | None = None
    is_dialog: bool = False
    elements: tuple[Element, ...] = ()
    behind: tuple[str, ...] = ()
    """The other windows."""
    cut_short: bool = field(default=False, compare=False)
    visited: int = field(default=0, compare=False)

    @property
    def focus(self) -> Element | None:
        focused = [each for each in self.elements if each.focused]
        return min(focused, key=_focus_rank, default=None)

    def under(self, point: Point) -> list[Element]:
        """The elements at a point, the smallest first. An open menu can lie over other elements."""
        return sorted((each for each in self.elements if each.bounds.holds(point)), key=_area)

    def again(self, earlier: Element) -> Element | None:
        same = (earlier.handle, earlier.role, earlier.name)
        return next((e for e in self.elements if (e.handle, e.role, e.name) == same), None)


def _area(element: Element) -> int:
    return element.bounds.width * element.bounds.height


def _focus_rank(element: Element) -> tuple[bool, int]:
    return element.role is not Role.PASSWORD, _area(element)


def same_name(one: str, other: str) -> bool:
    """Whether two names match loosely. Menus write "Save…" and people write "save"."""
    return one.casefold().strip(" .…") == other.casefold().strip(" .…")

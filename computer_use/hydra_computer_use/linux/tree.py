"""Reading windows and their elements over AT-SPI."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from hydra_computer_use.linux.bus import Bus, Call
from hydra_computer_use.screen import LONGEST_VALUE, TAKES_TEXT, Element, Rect, Role, Tree
from hydra_computer_use.tree_walk import MOST_CHILDREN, WalkLimits, walk

Node = tuple[str, str]
"""A bus name and a path."""

_ROOT = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_NOTHING = "/org/a11y/atspi/null"
_NAMES_OF = {
    Role.BUTTON: ("push button", "button", "push button menu", "table column header"),
    Role.CANVAS: ("drawing area", "canvas"),
    Role.CHECKBOX: ("check box", "toggle button", "switch"),
    Role.CHOICE: ("combo box",),
    Role.FIELD: ("text", "entry", "spin button", "text box"),
    Role.IMAGE: ("image", "icon"),
    Role.ITEM: ("table cell", "list item", "tree item", "table row"),
    Role.LINK: ("link",),
    Role.LIST: ("table", "tree table", "tree", "list", "list box"),
    Role.MENU: ("menu",),
    Role.MENU_ITEM: ("menu item", "check menu item", "radio menu item"),
    Role.PASSWORD: ("password text",),
    Role.RADIO: ("radio button",),
    Role.SCROLL_AREA: ("scroll pane",),
    Role.SLIDER: ("slider", "progress bar"),
    Role.TAB: ("page tab",),
    Role.TERMINAL: ("terminal",),
    Role.TEXT: ("label", "static", "heading", "paragraph", "status bar"),
}
_ROLES = {name: role for role, names in _NAMES_OF.items() for name in names}


class _State(IntEnum):
    ACTIVE = 1
    CHECKED = 4
    FOCUSED = 12
    MODAL = 16
    MULTI_LINE = 17
    SELECTED = 23
    SENSITIVE = 24
    SHOWING = 25

    def among(self, states: Sequence[int] | None) -> bool:
        return bool(states and states[0] >> self & 1)


class Window(NamedTuple):
    node: Node
    app: str
    pid: int
    title: str
    bounds: Rect
    active: bool
    modal: bool
    is_dialog: bool
    is_popup: bool


def _method(node: Node, name: str, signature: str = "", *arguments: object) -> Call:
    return Call(*node, f"org.a11y.atspi.{name}", signature, arguments)


def _property(node: Node, interface: str, name: str) -> Call:
    arguments = (f"org.a11y.atspi.{interface}", name)
    return Call(*node, "org.freedesktop.DBus.Properties.Get", "ss", arguments)


def _basics(node: Node) -> tuple[Call, ...]:
    return (
        _method(node, "Accessible.GetState"),
        _method(node, "Accessible.GetRoleName"),
        _property(node, "Accessible", "Name"),
        _method(node, "Component.GetExtents", "u", 0),
    )


def _inside(variant: Any, default: Any = "") -> Any:
    return variant[1] if variant else default


class Reader:
    """Reads the accessibility tree. Make one for each reading."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._limits = bus, WalkLimits()
        self._counts: dict[Node, int] = {}

    def windows(self) -> list[Window]:
        """The windows of every app.

        All are asked at once, so that those which hang cost one wait between them.
        """
        [apps] = self._bus.call(_method(_ROOT, "Accessible.GetChildren"), may_start=True)
        apps = (apps or [])[:MOST_CHILDREN]
        tops = self._call(*(_method(app, "Accessible.GetChildren") for app in apps))
        found = []
        for app, nodes in zip(apps, tops, strict=True):
            if not nodes:
                continue
            daemon = "org.freedesktop.DBus"
            owner = Call(daemon, "/", f"{daemon}.GetConnectionUnixProcessID", "s", (app[0],))
            name, pid = self._call(_property(app, "Accessible", "Name"), owner)
            for node in nodes[:MOST_CHILDREN]:
                states, role, title, box = self._call(*_basics(node))
                if box and _State.SHOWING.among(states):
                    active, modal = _State.ACTIVE.among(states), _State.MODAL.among(states)
                    is_dialog = modal or role in ("dialog", "alert", "file chooser")
                    kind = (active, modal, is_dialog, role == "window")
                    names = (_inside(name), pid or 0, _inside(title))
                    found.append(Window(node, *names, Rect(*box), *kind))
        return found

    def tree(self, front: Window, windows: Sequence[Window]) -> Tree:
        popups = [each.node for each in windows if each.is_popup and each.pid == front.pid]
        behind = titles([each for each in windows if each != front])
        tree = Tree(front.app, front.title, front.bounds, front.is_dialog, behind=behind)
        return walk(self, dict.fromkeys((*popups, front.node)), tree, self._limits)

    def element(self, node: Node) -> Element | None:
        count = _property(node, "Accessible", "ChildCount")
        states, kind, name, box, children = self._call(*_basics(node), count)
        if not box or not _State.SHOWING.among(states) or kind == "scroll bar":
            return None
        self._counts[node] = _inside(children, 0)
        role, name = _ROLES.get(kind, Role.GROUP), _inside(name)[:LONGEST_VALUE]
        if role is Role.FIELD and _State.MULTI_LINE.among(states):
            role = Role.TEXT_AREA
        if not name and role is Role.BUTTON:  # An icon's tooltip.
            name = _inside(*self._call(_property(node, "Accessible", "Description")))
        elif not name and kind == "paragraph":
            name = self._text(node)
        return Element(
            role,
            "" if role is Role.CHOICE else name,
            Rect(*box),
            name if role is Role.CHOICE else self._value(node, role),
            focused=_State.FOCUSED.among(states),
            checked=_State.CHECKED.among(states),
            selected=_State.SELECTED.among(states),
            disabled=not _State.SENSITIVE.among(states),
            handle=node,
        )

    def children(self, node: Node, in_view: Rect) -> Sequence[Node]:
        if not (count := self._counts[node]):
            return ()
        if count <= MOST_CHILDREN:
            return self._call(_method(node, "Accessible.GetChildren"))[0] or ()
        # Asking for all the rows of a long list would make the app build every one.
        first = max(0, self._index_in_view(node, in_view) - MOST_CHILDREN // 2)
        indexes = range(first, min(count, first + MOST_CHILDREN))
        calls = (_method(node, "Accessible.GetChildAtIndex", "i", index) for index in indexes)
        near = [each for each in self._call(*calls) if each]
        # By position, because GTK calls every row showing.
        boxes = self._call(*(_method(each, "Component.GetExtents", "u", 0) for each in near))
        showing = [bool(box and Rect(*box).within(in_view)) for box in boxes]
        if showing and ((first and showing[0]) or (indexes.stop < count and showing[-1])):
            self._limits.exceeded = True
        return [each for each, shows in zip(near, showing, strict=True) if shows]

    def _index_in_view(self, node: Node, in_view: Rect) -> int:
        at = _method(node, "Component.GetAccessibleAtPoint", "iiu", *in_view.centre, 0)
        [child] = self._call(at)
        if not child or child[1] == _NOTHING:
            return 0
        return int(self._call(_method(child, "Accessible.GetIndexInParent"))[0] or 0)

    def _value(self, node: Node, role: Role) -> str:
        if role is Role.SLIDER:
            return f"{_inside(self._call(_property(node, 'Value', 'CurrentValue'))[0], 0):g}"
        if role in (*TAKES_TEXT, Role.TERMINAL):
            return self._text(node, from_end=role is Role.TERMINAL)
        return ""

    def _text(self, node: Node, *, from_end: bool = False) -> str:
        length = _inside(self._call(_property(node, "Text", "CharacterCount"))[0], 0)
        start = max(0, length - LONGEST_VALUE) if from_end else 0
        span = _method(node, "Text.GetText", "ii", start, min(length, start + LONGEST_VALUE))
        return str(self._call(span)[0] or "") if length else ""

    def _call(self, *calls: Call) -> list[Any]:
        return self._bus.call(*calls, seconds=min(1.5, self._limits.seconds))


def titles(windows: Sequence[Window]) -> tuple[str, ...]:
    return tuple(
        f"{each.title} ({'dialog of ' if each.is_dialog else ''}{each.app})"
        for each in windows
        if not each.is_popup
    )

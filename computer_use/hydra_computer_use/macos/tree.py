"""Reading windows and elements with the accessibility API. It blocks: use a thread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import ApplicationServices as AX
import Quartz

from hydra_computer_use.screen import (
    CONTAINERS,
    HOLDS_A_VALUE,
    LONGEST_NAME,
    LONGEST_VALUE,
    SWITCHES,
    TERMINAL_TAIL,
    Element,
    Rect,
    Role,
    Span,
    Tree,
    Window,
    names_a_terminal,
    number_text,
)
from hydra_computer_use.tree_walk import IN_VIEW, MOST_CHILDREN, MOST_ROWS, Reach, WalkLimits, walk

_NAMES_OF = {
    Role.BUTTON: ("AXButton", "AXMenuButton", "AXDisclosureTriangle", "AXDockItem"),
    Role.CHECKBOX: ("AXCheckBox",),
    Role.CHOICE: ("AXPopUpButton",),
    Role.FIELD: ("AXTextField", "AXComboBox", "AXDateField"),
    Role.IMAGE: ("AXImage",),
    Role.ITEM: ("AXCell",),
    Role.LINK: ("AXLink",),
    Role.LIST: ("AXTable", "AXOutline", "AXList", "AXBrowser"),
    Role.MENU: ("AXMenuBarItem", "AXMenu"),
    Role.MENU_ITEM: ("AXMenuItem",),
    Role.PAGE: ("AXWebArea",),
    Role.RADIO: ("AXRadioButton",),
    Role.ROW: ("AXRow",),
    Role.SCROLL_AREA: ("AXScrollArea",),
    Role.SLIDER: ("AXSlider", "AXIncrementor", "AXProgressIndicator"),
    Role.TEXT: ("AXStaticText",),
    Role.TEXT_AREA: ("AXTextArea",),
    Role.TOOLBAR: ("AXToolbar",),
}
_ROLES = {name: role for role, names in _NAMES_OF.items() for name in names}
# AXValue is not among them: it is asked for only once the element is known to be no password.
_BASICS = (
    "AXRole", "AXSubrole", "AXTitle", "AXDescription", "AXPlaceholderValue",
    "AXPosition", "AXSize", "AXEnabled", "AXSelected",
)  # fmt: skip
_BROWSERS = re.compile("Chrom|Edge|Brave|Vivaldi|Opera|Firefox|^Arc$")


class Reader:
    """Reads the accessibility tree. Make one for each reading."""

    def __init__(self) -> None:
        self._limits, self._reach = WalkLimits(), IN_VIEW
        self._focus = None
        self._has_sheet = self._is_loading = self._is_terminal = False
        self._in_page: set[Any] = set()
        self._in_row: set[Any] = set()
        self._icon_views: set[Any] = set()
        self._selected: set[Any] = set()
        system = AX.AXUIElementCreateSystemWide()
        AX.AXUIElementSetMessagingTimeout(system, 1.0)
        self.app = attribute(system, "AXFocusedApplication")
        if self.app is None:
            # The top window may be another app's floating one, so each app is asked.
            apps = _apps_with_windows(Quartz.kCGWindowListOptionOnScreenOnly, layers=range(20))
            ordinary = _apps_with_windows(Quartz.kCGWindowListOptionOnScreenOnly, layers=range(1))
            frontmost = (each for each in apps if attribute(each, "AXFrontmost"))
            self.app = next(chain(frontmost, ordinary), None)

    def windows(self) -> list[Window]:
        """Titles come from accessibility, since Quartz gives them only with Screen Recording."""
        return [
            Window(_text(attribute(app, "AXTitle")), _text(attribute(each, "AXTitle")), (app, each))
            for app in _apps_with_windows(Quartz.kCGWindowListOptionAll, layers=range(1))
            if self._limits.take()
            for each in children_of(app, "AXWindows")
            if attribute(each, "AXRole") == "AXWindow" and self._limits.take()
        ]

    def tree(self, reach: Reach) -> Tree:
        if (app := self.app) is None:
            return Tree()
        name, window = _text(attribute(app, "AXTitle")), attribute(app, "AXFocusedWindow")
        # Electron and the browsers build their trees only when asked.
        AX.AXUIElementSetAttributeValue(app, "AXManualAccessibility", True)
        if _BROWSERS.search(name) and not attribute(app, "AXEnhancedUserInterface"):
            AX.AXUIElementSetAttributeValue(app, "AXEnhancedUserInterface", True)
        self._focus, self._reach = attribute(app, "AXFocusedUIElement"), reach
        tree, self._is_terminal = Tree(name), names_a_terminal(name)
        if (desktop := self._desktop(window)) is not None:
            window = desktop
        if window is not None and (frame := self.element(window)):
            is_dialog = "Dialog" in _text(attribute(window, "AXSubrole"))
            tree = replace(tree, window=frame.name, bounds=frame.bounds, is_dialog=is_dialog)
        context_menus = [each for each in children_of(app) if attribute(each, "AXRole") == "AXMenu"]
        roots = (*context_menus, window, attribute(app, "AXMenuBar"))
        tree = walk(self, [each for each in roots if each is not None], tree, self._limits, reach)
        # Where keys go must be known, even if the walk did not get that far.
        if not tree.focus and self._focus is not None and (focus := self.element(self._focus)):
            tree = replace(tree, elements=(*tree.elements, focus))
        is_dialog = tree.is_dialog or self._has_sheet
        return replace(tree, is_dialog=is_dialog, is_loading=self._is_loading)

    def element(self, node: Any) -> Element | None:
        error, values = AX.AXUIElementCopyMultipleAttributeValues(node, _BASICS, 0, None)
        if error:
            return None
        kind, subrole, title, description, placeholder, position, size, enabled, selected = values
        kind, subrole = _text(kind), _text(subrole)
        if kind in ("AXScrollBar", "AXColumn"):  # A column repeats the rows' cells.
            return None
        self._has_sheet |= kind == "AXSheet"
        role, name = self._role(node, kind, subrole), _text(title) or _text(description)
        if not name and role in (*HOLDS_A_VALUE, *SWITCHES, Role.PASSWORD, Role.BUTTON):
            name = _label(node)
        element = Element(
            role,
            (name or _text(placeholder))[:LONGEST_NAME],
            _rect(position, size),
            focused=bool(node == self._focus),
            selected=selected is True or node in self._selected,
            disabled=enabled is False,
            in_page=kind == "AXWebArea" or node in self._in_page,
            handle=node,
        )
        if kind == "AXWebArea":
            self._in_page.add(node)
            self._is_loading |= attribute(node, "AXLoaded") is False
        if kind == "AXMenuBarItem" and self._reach.nodes and not element.selected:
            return replace(element, options=tuple(menu_items(node)))
        if element.role is Role.TERMINAL:
            return replace(element, value=_tail(node))
        has_value = element.role not in (Role.PASSWORD, *CONTAINERS)
        return _with_value(element, attribute(node, "AXValue")) if has_value else element

    def children(self, node: Any, in_view: Rect | None) -> tuple[Sequence[Any], bool]:
        kind = _text(attribute(node, "AXRole"))
        if kind == "AXMenuBarItem" and not attribute(node, "AXSelected"):
            return (), True
        most = MOST_ROWS if node in self._in_page or not in_view else MOST_CHILDREN
        found = children_of(node, most=most)
        are_all = len(found) < most
        has_icons = kind == "AXList" or node in self._icon_views
        if (has_icons or _ROLES.get(kind) is Role.LIST) and node not in self._in_page:
            # Finder's icons do not say that they are selected. Their list does.
            rows = "Children" if has_icons else "Rows"
            self._selected.update(selected := children_of(node, f"AXSelected{rows}"))
            if in_view and (visible := children_of(node, f"AXVisible{rows}")):
                found, are_all = visible, are_all and len(visible) >= len(found)
            found = [*dict.fromkeys((*found, *selected))]
        if node in self._in_page:
            self._in_page.update(found)
        elif kind == "AXRow" or node in self._in_row:
            self._in_row.update(found)
        return found, are_all

    def _desktop(self, window: Any) -> Any:
        """Finder's desktop, if keys go to it. It is no window, but a scroll area of the app."""
        for area in children_of(self.app):
            if attribute(area, "AXRole") == "AXScrollArea":
                views = [area, *children_of(area)]
                if window is None or self._focus in views:
                    self._icon_views.update(views)
                    return area
        return None

    def _role(self, node: Any, kind: str, subrole: str) -> Role:
        if "AXSecureTextField" in (kind, subrole):
            return Role.PASSWORD
        if kind == "AXTextArea" and self._is_terminal:
            return Role.TERMINAL
        # A file's name in a list is a field, but one that takes text only while it is renamed.
        if kind == "AXTextField" and node in self._in_row and node != self._focus:
            return Role.TEXT
        if kind == "AXSheet" or subrole.endswith("Dialog"):
            return Role.DIALOG
        return Role.FORM if subrole == "AXLandmarkForm" else _ROLES.get(kind, Role.GROUP)


def menu_items(node: Any, *, is_app: bool = False) -> dict[str, Any]:
    """By title, the items of the menu that hangs from a node, or those of an app's menu bar."""
    menus = [attribute(node, "AXMenuBar")] if is_app else children_of(node)[:1]
    items = (item for menu in menus if menu is not None for item in children_of(menu, most=500))
    return {title: item for item in items if (title := _text(attribute(item, "AXTitle")))}


def _apps_with_windows(option: int, layers: range) -> list[Any]:
    """Front to back. Ordinary windows are in layer 0; the Dock and the menu bar from 20 up."""
    listed = Quartz.CGWindowListCopyWindowInfo(option, Quartz.kCGNullWindowID) or ()
    pids = (each["kCGWindowOwnerPID"] for each in listed if each["kCGWindowLayer"] in layers)
    return [AX.AXUIElementCreateApplication(pid) for pid in dict.fromkeys(pids)]


def _label(control: Any) -> str:
    """The words of a control's label. AppKit and Chromium give such a control no title itself."""
    if (label := attribute(control, "AXTitleUIElement")) is None:
        return ""
    # Only plain text is read, since a label may have a password field inside it.
    texts = (e for e in (label, *children_of(label)) if attribute(e, "AXRole") == "AXStaticText")
    words = " ".join(_text(attribute(each, "AXValue")).strip() for each in texts)
    return (_text(attribute(label, "AXTitle")) or words).rstrip(": ")


def _with_value(element: Element, value: object) -> Element:
    if element.role in SWITCHES:
        return replace(element, checked=value == 1)
    text = number_text(value) if isinstance(value, int | float) else _text(value)[:LONGEST_VALUE]
    if element.role is Role.TEXT:
        return replace(element, name=text or element.name)
    selection = _selection(element.handle, text) if element.focused else None
    return replace(element, value=text, selection=selection)


def _selection(node: Any, text: str) -> Span | None:
    if (selected := attribute(node, "AXSelectedTextRange")) is None:
        return None
    is_range, units = AX.AXValueGetValue(selected, AX.kAXValueCFRangeType, None)
    if not is_range:
        return None
    encoded, (start, length) = text.encode("utf-16-le", "replace"), units
    return Span(
        *(len(encoded[: 2 * n].decode("utf-16-le", "ignore")) for n in (start, start + length))
    )


def _tail(node: Any) -> str:
    """The end of a terminal's text. Its AXValue is the whole scrollback, oldest first."""
    if isinstance(length := attribute(node, "AXNumberOfCharacters"), int):
        start = max(0, length - TERMINAL_TAIL)
        units = AX.AXValueCreate(AX.kAXValueCFRangeType, (start, length - start))
        error, text = AX.AXUIElementCopyParameterizedAttributeValue(
            node, "AXStringForRange", units, None
        )
        if not error:
            return _text(text)
    return _text(attribute(node, "AXValue"))[-TERMINAL_TAIL:]


def attribute(node: Any, name: str) -> Any:
    error, value = AX.AXUIElementCopyAttributeValue(node, name, None)
    return None if error else value


def children_of(node: Any, name: str = "AXChildren", most: int = MOST_CHILDREN) -> list[Any]:
    error, values = AX.AXUIElementCopyAttributeValues(node, name, 0, most, None)
    return [] if error else list(values or ())


def _text(value: object) -> str:
    """An attribute as text.

    A batch has an error object in the place of each one that is missing.
    """
    return str(value) if isinstance(value, str) else ""


def _rect(position: Any, size: Any) -> Rect:
    if position is not None and size is not None:
        has_point, point = AX.AXValueGetValue(position, AX.kAXValueCGPointType, None)
        has_size, extent = AX.AXValueGetValue(size, AX.kAXValueCGSizeType, None)
        if has_point and has_size:
            return Rect(round(point.x), round(point.y), round(extent.width), round(extent.height))
    return Rect(0, 0, 0, 0)

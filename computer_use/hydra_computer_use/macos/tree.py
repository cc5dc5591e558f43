"""Reading windows, elements and menus with the accessibility API. It blocks: use a thread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ApplicationServices as AX
import Quartz

from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.screen import LONGEST_VALUE, Element, Rect, Role, Tree, same_name
from hydra_computer_use.tree_walk import MOST_CHILDREN, WalkLimits, walk

_NAMES_OF = {
    Role.BUTTON: ("AXButton", "AXMenuButton", "AXDisclosureTriangle", "AXDockItem"),
    Role.CHECKBOX: ("AXCheckBox",),
    Role.CHOICE: ("AXPopUpButton",),
    Role.FIELD: ("AXTextField", "AXComboBox", "AXDateField"),
    Role.IMAGE: ("AXImage",),
    Role.ITEM: ("AXRow", "AXCell"),
    Role.LINK: ("AXLink",),
    Role.LIST: ("AXTable", "AXOutline", "AXList", "AXBrowser"),
    Role.MENU: ("AXMenuBarItem", "AXMenu"),
    Role.MENU_ITEM: ("AXMenuItem",),
    Role.RADIO: ("AXRadioButton",),
    Role.SCROLL_AREA: ("AXScrollArea",),
    Role.SLIDER: ("AXSlider", "AXIncrementor", "AXProgressIndicator"),
    Role.TEXT: ("AXStaticText",),
    Role.TEXT_AREA: ("AXTextArea",),
}
_ROLES = {name: role for role, names in _NAMES_OF.items() for name in names}
# AXValue is not among them: it is asked for only once the element is known to be no password.
_BASICS = (
    "AXRole", "AXSubrole", "AXTitle", "AXDescription", "AXPlaceholderValue",
    "AXPosition", "AXSize", "AXEnabled", "AXSelected",
)  # fmt: skip
_CANNOT_COMPLETE = -25204


class Reader:
    """Reads the accessibility tree. Make one for each reading."""

    def __init__(self) -> None:
        self._limits = WalkLimits()
        self._focus = None
        self._has_sheet = False
        options = Quartz.kCGWindowListOptionOnScreenOnly
        listed = Quartz.CGWindowListCopyWindowInfo(options, Quartz.kCGNullWindowID) or ()
        # Front to back. The layers from 20 up are the Dock, the menu bar and overlays.
        self._windows = [each for each in listed if 0 <= each["kCGWindowLayer"] < 20]
        system = AX.AXUIElementCreateSystemWide()
        AX.AXUIElementSetMessagingTimeout(system, 1.0)
        self._app = _attribute(system, "AXFocusedApplication")
        if self._app is None and self._windows:
            self._app = AX.AXUIElementCreateApplication(self._windows[0]["kCGWindowOwnerPID"])

    def tree(self) -> Tree:
        if (app := self._app) is None:
            return Tree()
        AX.AXUIElementSetAttributeValue(app, "AXManualAccessibility", True)  # Electron's switch.
        name, window = _text(_attribute(app, "AXTitle")), _attribute(app, "AXFocusedWindow")
        self._focus = _attribute(app, "AXFocusedUIElement")
        owners = (_text(each.get("kCGWindowOwnerName")) for each in self._windows)
        tree = Tree(name, behind=tuple(each for each in dict.fromkeys(owners) if each != name))
        if window is not None and (frame := self.element(window)):
            is_dialog = "Dialog" in _text(_attribute(window, "AXSubrole"))
            tree = replace(tree, window=frame.name, bounds=frame.bounds, is_dialog=is_dialog)
        context_menus = [each for each in _children(app) if _attribute(each, "AXRole") == "AXMenu"]
        roots = (*context_menus, window, _attribute(app, "AXMenuBar"))
        tree = walk(self, [each for each in roots if each is not None], tree, self._limits)
        # Where keys go must be known, even if the walk did not get that far.
        if not tree.focus and self._focus is not None and (focus := self.element(self._focus)):
            tree = replace(tree, elements=(*tree.elements, focus))
        return replace(tree, is_dialog=tree.is_dialog or self._has_sheet)

    def element(self, node: Any) -> Element | None:
        error, values = AX.AXUIElementCopyMultipleAttributeValues(node, _BASICS, 0, None)
        if error:
            return None
        kind, subrole, *names, position, size, enabled, selected = values
        kind, subrole = _text(kind), _text(subrole)
        if kind in ("AXScrollBar", "AXColumn"):  # A column repeats the rows' cells.
            return None
        self._has_sheet |= kind == "AXSheet"
        role = _ROLES.get(kind, Role.GROUP)
        if "AXSecureTextField" in (kind, subrole):
            role = Role.PASSWORD
        name, value = next(filter(None, map(_text, names)), ""), None
        if role not in (Role.PASSWORD, Role.GROUP, Role.LIST, Role.SCROLL_AREA):
            value = _attribute(node, "AXValue")
        is_switch = role in (Role.CHECKBOX, Role.RADIO)
        shown = f"{value:g}" if isinstance(value, int | float) and not is_switch else _text(value)
        if role is Role.TEXT:
            name, shown = shown or name, ""
        return Element(
            role,
            name,
            _rect(position, size),
            shown,
            focused=bool(node == self._focus),
            checked=is_switch and value == 1,
            selected=selected is True,
            disabled=enabled is False,
            handle=node,
        )

    def children(self, node: Any, in_view: Rect) -> Sequence[Any]:
        kind = _text(_attribute(node, "AXRole"))
        if kind == "AXMenuBarItem" and not _attribute(node, "AXSelected"):
            return ()
        visible = "AXVisibleChildren" if kind == "AXList" else "AXVisibleRows"
        found = _children(node, visible) if _ROLES.get(kind) is Role.LIST else []
        found = found or _children(node)
        self._limits.exceeded |= len(found) == MOST_CHILDREN
        return found

    def choose_menu(self, path: Sequence[str]) -> None:
        node = None if self._app is None else _attribute(self._app, "AXMenuBar")
        for depth, name in enumerate(path):
            menus = [] if node is None else _children(node) if depth else [node]
            items = [item for menu in menus[:1] for item in _children(menu)]
            titled = {_text(_attribute(i, "AXTitle")): i for i in items if self._limits.take()}
            node = next((item for title, item in titled.items() if same_name(title, name)), None)
            if node is None:
                offered = ", ".join(filter(None, titled)) or "nothing"
                raise DesktopError(f"The menu has no {name}. It offers: {offered}.")
        if _attribute(node, "AXEnabled") is False:
            raise DesktopError(f"{path[-1]} is disabled.")
        # An item that opens a modal dialog does not answer until the dialog is closed.
        if (error := AX.AXUIElementPerformAction(node, "AXPress")) not in (0, _CANNOT_COMPLETE):
            raise DesktopError(f"{path[-1]} could not be chosen (error {error}).")


def _attribute(node: Any, name: str) -> Any:
    error, value = AX.AXUIElementCopyAttributeValue(node, name, None)
    return None if error else value


def _children(node: Any, name: str = "AXChildren") -> list[Any]:
    error, values = AX.AXUIElementCopyAttributeValues(node, name, 0, MOST_CHILDREN, None)
    return [] if error else list(values or ())


def _text(value: object) -> str:
    """An attribute as text.

    A batch has an error object in the place of each one that is missing.
    """
    return str(value)[:LONGEST_VALUE] if isinstance(value, str) else ""


def _rect(position: Any, size: Any) -> Rect:
    if position is not None and size is not None:
        has_point, point = AX.AXValueGetValue(position, AX.kAXValueCGPointType, None)
        has_size, extent = AX.AXValueGetValue(size, AX.kAXValueCGSizeType, None)
        if has_point and has_size:
            return Rect(round(point.x), round(point.y), round(extent.width), round(extent.height))
    return Rect(0, 0, 0, 0)

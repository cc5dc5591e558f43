"""Operating elements, menus and windows with the accessibility API. It blocks: use a thread."""

import time
from collections.abc import Sequence
from typing import Any, cast

import ApplicationServices as AX

from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.macos.tree import attribute, children_of, menu_items
from hydra_computer_use.screen import Element, Role, Span, Window, same_name

_CANNOT_COMPLETE = -25204


def press(node: Any) -> bool:
    # One that opens a modal dialog does not answer until the dialog is closed.
    return AX.AXUIElementPerformAction(node, "AXPress") in (0, _CANNOT_COMPLETE)


def reveal(element: Element) -> None:
    AX.AXUIElementPerformAction(element.handle, "AXScrollToVisible")


def focus(element: Element) -> bool:
    return _set(element.handle, "AXFocused", True)


def select(element: Element, span: Span) -> None:
    start, end = (len(element.value[:each].encode("utf-16-le", "replace")) // 2 for each in span)
    units = AX.AXValueCreate(AX.kAXValueCFRangeType, (start, end - start))
    _set(element.handle, "AXSelectedTextRange", units)


def set_value(element: Element, value: str) -> bool:
    """Set a slider or a drop-down.

    Text is left to typing: AXValue changes what a field shows without always telling its app.
    """
    if element.role is Role.SLIDER:
        return _set(element.handle, "AXValue", float(value))
    if element.role is not Role.CHOICE or not press(element.handle):
        return False
    items: dict[str, Any] = {}
    for _ in range(20):  # Its menu exists only while it is open.
        if items := menu_items(element.handle):
            break
        time.sleep(0.05)
    try:
        return press(_item(items, value))
    except DesktopError:
        for menu in children_of(element.handle):
            AX.AXUIElementPerformAction(menu, "AXCancel")
        raise


def choose_menu(app: Any, path: Sequence[str]) -> None:
    node = app
    for name in path:
        node = _item({} if node is None else menu_items(node, is_app=node is app), name)
    if attribute(node, "AXEnabled") is False:
        raise DesktopError(f"{path[-1]} is disabled.")
    if not press(node):
        raise DesktopError(f"{path[-1]} could not be chosen.")


def raise_window(window: Window) -> None:
    app, node = cast(tuple[Any, Any], window.handle)
    _set(node, "AXMinimized", False)
    _set(node, "AXMain", True)
    AX.AXUIElementPerformAction(node, "AXRaise")  # Only above its app's other windows.
    _set(app, "AXFrontmost", True)


def _item(items: dict[str, Any], name: str) -> Any:
    for title, item in items.items():
        if same_name(title, name):
            return item
    raise DesktopError(f"The menu has no {name}. It offers: {', '.join(items) or 'nothing'}.")


def _set(node: Any, name: str, value: object) -> bool:
    return not AX.AXUIElementSetAttributeValue(node, name, value)

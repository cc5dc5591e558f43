"""Operating elements over AT-SPI. These block, so run them in a thread."""

from typing import cast

from hydra_computer_use.linux.bus import Call, Node, method
from hydra_computer_use.linux.nodes import Nodes
from hydra_computer_use.screen import TAKES_TEXT, Element, Role, Span

_ANYWHERE = 6


def node_of(element: Element) -> Node:
    return cast(Node, element.handle)


def reveal(nodes: Nodes, element: Element) -> None:
    [scrolled] = nodes.call(method(node_of(element), "Component.ScrollTo", "u", _ANYWHERE))
    if not scrolled and not element.in_view:  # GTK 3 scrolls only to what has the keyboard.
        focus(nodes, node_of(element))


def focus(nodes: Nodes, node: Node) -> bool:
    return bool(nodes.call(method(node, "Component.GrabFocus"))[0])


def activate(nodes: Nodes, element: Element) -> bool:
    """Press web content. A GTK button that opened a dialog this way would block its app's tree."""
    return element.in_page and _press(nodes, node_of(element))


def select(nodes: Nodes, element: Element, span: Span) -> None:
    node = node_of(element)
    [changed] = nodes.call(method(node, "Text.SetSelection", "iii", 0, *span))
    if not changed:
        nodes.call(method(node, "Text.AddSelection", "ii", *span))


def set_value(nodes: Nodes, element: Element, value: str) -> bool:
    node = node_of(element)
    if element.role in TAKES_TEXT:  # A page's scripts listen for keys.
        call = method(node, "EditableText.SetTextContents", "s", value)
        return not element.in_page and bool(nodes.call(call)[0])
    if element.role is Role.SLIDER:
        number = ("org.a11y.atspi.Value", "CurrentValue", ("d", float(value)))
        nodes.call(Call(*node, "org.freedesktop.DBus.Properties.Set", "ssv", number))
        return True
    for index, (option, name) in enumerate(nodes.options(node) if element.options else ()):
        if name == value and element.in_page:
            return _press(nodes, option)
        if name == value:
            return bool(nodes.call(method(node, "Selection.SelectChild", "i", index))[0])
    return False


def _press(nodes: Nodes, node: Node) -> bool:
    """Only a refusal is False: an answer that comes late must not lead to a second press."""
    return nodes.call(method(node, "Action.DoAction", "i", 0))[0] is not False

"""Flattening an accessibility tree, within limits of nodes, depth and time."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from hydra_computer_use.screen import Element, Rect, Role, Tree

Node = TypeVar("Node")

MOST_CHILDREN = 120
_DEEPEST = 40
_EVERYWHERE = Rect(-100_000, -100_000, 200_000, 200_000)
_CLIPS = (Role.SCROLL_AREA, Role.LIST)
_NEEDS_A_NAME = (Role.GROUP, Role.IMAGE, Role.TEXT, Role.ITEM, Role.MENU, Role.MENU_ITEM)
_LABELLED = (Role.FIELD, Role.TEXT_AREA, Role.PASSWORD, Role.CHOICE, Role.SLIDER, Role.CHECKBOX)


@dataclass
class WalkLimits:
    """What one reading may still spend."""

    nodes: int = 600
    deadline: float = field(default_factory=lambda: time.monotonic() + 4)
    visited: int = 0
    exceeded: bool = False

    @property
    def seconds(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def take(self) -> bool:
        if self.visited >= self.nodes or not self.seconds:
            self.exceeded = True
            return False
        self.visited += 1
        return True


class Source(Protocol[Node]):
    def element(self, node: Node) -> Element | None:
        """The node as an element; None if it is hidden or gone."""

    def children(self, node: Node, in_view: Rect) -> Sequence[Node]:
        """A node's children. Of a long list, only those in view, and at most MOST_CHILDREN."""


def walk(source: Source[Node], roots: Iterable[Node], tree: Tree, limits: WalkLimits) -> Tree:
    """Flatten breadth first, so that a long list cannot use up the limits before the buttons do."""
    found: list[Element] = []
    waiting = deque((root, _EVERYWHERE, 0) for root in roots)
    while waiting and limits.take():
        node, clip, depth = waiting.popleft()
        if not (element := source.element(node)):
            continue
        if element.role in (Role.MENU, Role.MENU_ITEM):  # Menus hang outside their window.
            clip = _EVERYWHERE
        visible = element.bounds.within(clip)
        if visible and depth and _is_worth_listing(element):
            found.append(replace(element, bounds=visible))
        # Layout boxes often claim no size, and a password field's children may spell it out.
        is_box = element.bounds.width <= 0 or element.bounds.height <= 0
        if (visible or is_box) and depth < _DEEPEST and element.role is not Role.PASSWORD:
            inner = visible if visible and (not depth or element.role in _CLIPS) else clip
            waiting += ((each, inner, depth + 1) for each in source.children(node, visible or clip))
    found.sort(key=lambda each: (each.bounds.centre.y // 8, each.bounds.x))
    elements = tuple(_labelled(each, found) for each in found if not _is_caption(each, found))
    return replace(tree, elements=elements, cut_short=limits.exceeded, visited=limits.visited)


def _is_worth_listing(element: Element) -> bool:
    said = element.name or element.value
    return bool(said or element.focused or element.selected or element.role not in _NEEDS_A_NAME)


def _is_caption(element: Element, others: list[Element]) -> bool:
    """Text that only repeats the name of the control around it."""
    return element.role is Role.TEXT and any(
        other.name == element.name
        and other.role is not Role.TEXT
        and other.bounds.holds(element.bounds.centre)
        for other in others
    )


def _labelled(element: Element, others: list[Element]) -> Element:
    """Name a field after the text to its left, since many have no name of their own."""
    if element.name or element.role not in _LABELLED:
        return element
    box = element.bounds
    left = [
        each
        for each in others
        if each.role is Role.TEXT
        and each.bounds.centre.x < box.x
        and box.y <= each.bounds.centre.y < box.y + min(box.height, 40)
    ]
    nearest = max(left, key=lambda each: each.bounds.x, default=None)
    return replace(element, name=nearest.name.rstrip(": ")) if nearest else element

"""Reading an accessibility tree into a list of elements, within limits of nodes, depth and time."""

import time
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

from hydra_computer_use.labels import labelled
from hydra_computer_use.screen import CONTAINERS, TAKES_TEXT, Element, Rect, Role, Tree

Node = TypeVar("Node", bound=Hashable)

MOST_CHILDREN = 120
"""A node with more is a long list."""
MOST_ROWS = 3000
_DEEPEST = 80
_EVERYWHERE = Rect(-100_000, -100_000, 200_000, 200_000)
_CLIPS = (Role.SCROLL_AREA, Role.LIST, Role.PAGE)
_NEEDS_A_NAME = (Role.GROUP, Role.IMAGE, Role.TEXT, Role.ITEM, Role.MENU, Role.MENU_ITEM, Role.ROW)


class Reach(NamedTuple):
    """How far a reading goes into what has scrolled out of view."""

    nodes: int
    seconds: float


IN_VIEW = Reach(0, 0)
NEARBY = Reach(500, 1.5)
WHOLE = Reach(12_000, 12)


@dataclass
class WalkLimits:
    """What one reading may still spend."""

    nodes: int = 1500
    deadline: float = field(default_factory=lambda: time.monotonic() + 4)
    visited: int = 0

    @property
    def seconds(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def take(self) -> bool:
        if self.visited >= self.nodes or not self.seconds:
            return False
        self.visited += 1
        return True

    def extend(self, reach: Reach) -> None:
        self.nodes, self.deadline = self.visited + reach.nodes, time.monotonic() + reach.seconds


class Source(Protocol[Node]):
    def element(self, node: Node) -> Element | None:
        """The node as an element; None if it is hidden or gone."""

    def children(self, node: Node, in_view: Rect | None) -> tuple[Sequence[Node], bool]:
        """A node's children, and whether those are all.

        Of a long list, those in the rectangle; without one, the first MOST_ROWS.
        """


@dataclass
class _Branch(Generic[Node]):
    node: Node
    clip: Rect | None = _EVERYWHERE
    """Where it could be seen. None inside something that is out of view."""
    depth: int = 0
    is_read: bool = False
    element: Element | None = None
    children: "list[_Branch[Node]]" = field(default_factory=list)
    has_more: bool = False


class _Listed(NamedTuple):
    element: Element
    inside: "list[_Listed]"


def walk(
    source: Source[Node], roots: Iterable[Node], tree: Tree, limits: WalkLimits, reach: Reach
) -> Tree:
    """Read what is in view, and then the rest as far as `reach`.

    The first goes breadth first, so that a long list cannot use up the limits before the buttons.
    """
    tops = [_Branch(root) for root in roots]
    waiting = deque(tops)
    while waiting and limits.take():
        _read(source, branch := waiting.popleft())
        waiting += branch.children
    limits.extend(reach)
    is_whole = all([_read_the_rest(source, each, limits) for each in tops])  # noqa: C419
    found = [each for top in tops for each in _flattened(_listed_inside(top), 0)]
    elements = labelled(found)
    return replace(tree, elements=elements, cut_short=not is_whole, visited=limits.visited)


def _read(source: Source[Node], branch: _Branch[Node]) -> None:
    branch.is_read = True
    if not (element := source.element(branch.node)):
        return
    clip = branch.clip if element.in_view else None
    if clip and element.role in (Role.MENU, Role.MENU_ITEM):  # Menus hang outside their window.
        clip = _EVERYWHERE
    visible = element.bounds.within(clip) if clip else None
    branch.element = replace(element, bounds=visible or element.bounds, in_view=bool(visible))
    # A password field's children may spell it out.
    if branch.depth >= _DEEPEST or element.role is Role.PASSWORD:
        return
    if branch.clip and not visible and _may_overflow(element, branch.clip):
        clip = branch.clip
    # Layout boxes often claim no size.
    elif not visible and min(element.bounds[2:]) > 0:
        clip = None
    if clip:
        inner = visible if visible and (not branch.depth or element.role in _CLIPS) else clip
        nodes, are_all = source.children(branch.node, visible or clip)
        branch.children = [_Branch(each, inner, branch.depth + 1) for each in nodes]
        branch.has_more = not are_all
    else:
        branch.has_more = True


def _may_overflow(element: Element, clip: Rect) -> bool:
    """A page's wrapper is often one screen high, and scrolls away while its content is in view."""
    box = element.bounds
    is_wrapper = element.in_page and element.role in (Role.GROUP, Role.FORM)
    return is_wrapper and box.y < clip.y and box.height > clip.height // 2


def _read_the_rest(source: Source[Node], branch: _Branch[Node], limits: WalkLimits) -> bool:
    """Read in the order of the document. Returns whether nothing is left."""
    if not branch.is_read and limits.take():
        _read(source, branch)
    if branch.has_more and limits.take():
        nodes, are_all = source.children(branch.node, None)
        known = {each.node: each for each in branch.children}
        new = [known.pop(each, _Branch(each, None, branch.depth + 1)) for each in nodes]
        branch.children, branch.has_more = [*new, *known.values()], not are_all
    below = [_read_the_rest(source, each, limits) for each in branch.children]
    return branch.is_read and not branch.has_more and all(below)


def _listed_inside(branch: _Branch[Node]) -> list[_Listed]:
    found = [each for child in branch.children for each in _listed(child)]
    # Toolkits keep children in the order that they were made. Pages and lists keep a real one.
    if all(each.element.in_view and not each.element.in_page for each in found):
        found.sort(key=lambda each: _place(each.element.bounds))
    return found


def _listed(branch: _Branch[Node]) -> list[_Listed]:
    """The branch without its layout boxes, and without text that repeats a control's name."""
    if not (element := branch.element):
        return []
    inside = _listed_inside(branch)
    if element.role is Role.TAB and not element.in_view and inside:  # Its row of tabs is hidden.
        return inside
    if element.role is Role.CHOICE and any(each.element.role is Role.FIELD for each in inside):
        inside.sort(key=lambda each: each.element.role is not Role.FIELD)
        entry = inside[0].element  # A drop-down that can be typed into is that field.
        entry = replace(entry, name=entry.name or element.name, options=element.options)
        return [_Listed(entry, [each for each in inside[1:] if each.element.in_view])]
    if element.role is Role.CHOICE:  # Qt keeps the list of a closed one.
        inside = [each for each in inside if each.element.in_view]
    if element.role is Role.BUTTON and [each.element.role for each in inside] == [Role.BUTTON]:
        inner = inside[0].element  # GTK 4 wraps a menu's button in another.
        if inner.name in ("", element.name) or not element.name:
            return [_Listed(replace(inner, name=inner.name or element.name), inside[0].inside)]
    # A page's list item may be a sentence with links in it, whose order matters.
    is_prose = element.role is Role.ITEM and element.in_page and not all(map(_only_says, inside))
    if not element.name and element.role in (Role.ROW, Role.ITEM, Role.BUTTON) and not is_prose:
        words = [each.element.name for each in inside if _only_says(each)]
        words = [each for each in words if each != "•"]
        distinct = words if element.role is Role.ROW else dict.fromkeys(filter(None, words))
        element = replace(element, name=" | ".join(distinct))
        inside = [each for each in inside if not _only_says(each)]
    names = {each.element.name for each in inside if each.element.role is not Role.TEXT}
    inside = [each for each in inside if not _adds_nothing(each.element, element, names)]
    is_marked = element.name or element.value or element.focused or element.selected
    is_marked = is_marked or (element.role is Role.ROW and element.in_page and len(inside) > 1)
    is_wrapper = element.role is Role.ITEM and element.in_page and inside
    if is_wrapper and len(inside) == 1 and inside[0].element.name == element.name:
        return inside
    if element.role in TAKES_TEXT:  # Qt's has a box inside that claims the keyboard too.
        inside = [each for each in inside if each.element.role is not Role.GROUP or each.inside]
    if element.role in CONTAINERS and not inside and not element.focused:
        is_opaque = element.role is Role.GROUP and element.name
        return [_Listed(element, [])] if is_opaque or element.role is Role.PAGE else []
    return [_Listed(element, inside)] if is_marked or element.role not in _NEEDS_A_NAME else inside


def _adds_nothing(text: Element, around: Element, neighbours: set[str]) -> bool:
    """Whether it is only a bullet, or a caption that a control has as its name."""
    is_part = around.role in (Role.LINK, Role.BUTTON, Role.TEXT) and text.name in around.name
    return text.role is Role.TEXT and (is_part or text.name in ("•", around.name, *neighbours))


def _only_says(listed: _Listed) -> bool:
    element = listed.element
    return element.role in (Role.TEXT, Role.ITEM) and not (listed.inside or element.focused)


def _place(box: Rect) -> tuple[int, int]:
    return (box.y + min(box.height // 2, 20)) // 8, box.x


def _flattened(listed: list[_Listed], depth: int) -> Iterator[Element]:
    for element, inside in listed:
        yield replace(element, depth=depth)
        yield from _flattened(inside, depth + 1)

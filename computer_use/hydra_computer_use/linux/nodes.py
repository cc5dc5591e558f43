"""Questions about single AT-SPI nodes. They block, so run them in a thread."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from hydra_computer_use.linux.bus import Bus, Call, Node, attribute, method
from hydra_computer_use.screen import Rect, number_text
from hydra_computer_use.tree_walk import MOST_ROWS, WalkLimits

_NOTHING = "/org/a11y/atspi/null"


class State(IntEnum):
    ACTIVE = 1
    BUSY = 3
    CHECKED = 4
    EDITABLE = 7
    ENABLED = 8
    EXPANDABLE = 9
    EXPANDED = 10
    FOCUSED = 12
    MODAL = 16
    MULTI_LINE = 17
    PRESSED = 20
    SELECTED = 23
    SENSITIVE = 24
    SHOWING = 25
    VISIBLE = 30
    IS_DEFAULT = 39
    HAS_POPUP = 42

    def among(self, states: Sequence[int] | None) -> bool:
        return bool(states and states[self // 32] >> self % 32 & 1)


class Nodes:
    """Asks nodes, within limits that all its calls share. Make one for each reading or action."""

    def __init__(self, bus: Bus) -> None:
        self.bus, self.limits = bus, WalkLimits()

    def call(self, *calls: Call) -> list[Any]:
        # Never no time at all, or the last element of a slow reading would seem to be empty.
        return self.bus.call(*calls, seconds=min(1.5, max(0.3, self.limits.seconds)))

    def all_children(self, node: Node) -> list[Node]:
        found = self.call(method(node, "Accessible.GetChildren"))[0] or ()
        return [each for each in found if each[1] != _NOTHING][:MOST_ROWS]

    def options(self, node: Node) -> list[tuple[Node, str]]:
        """The items of a drop-down, which lie in a menu inside it, perhaps under headings."""
        items = [each for menu in self.all_children(node)[:1] for each in self.items(menu)]
        kinds = self.call(*(method(each, "Accessible.GetRoleName") for each, _ in items))
        return [
            each
            for item, kind in zip(items, kinds, strict=True)
            for each in (self.items(item[0]) if kind == "panel" else [item])
        ]

    def date_parts(self, node: Node) -> list[Node]:
        """The boxes of a date's year, month and day; none if it has any others.

        They are told apart by their ranges, which are the same in every language. A page's limits
        narrow those, but the days only once a single month is left.
        """
        parts, waiting = [], [node]
        while waiting and self.limits.take():
            [kind] = self.call(method(inner := waiting.pop(), "Accessible.GetRoleName"))
            if kind == "spin button":
                parts.append(inner)
            elif kind in ("date editor", "section"):
                waiting += self.all_children(inner)
        highest = self.call(*(attribute(each, "Value", "MaximumValue") for each in parts))
        lowest = self.call(*(attribute(each, "Value", "MinimumValue") for each in parts))
        if len(parts) != 3 or None in highest or max(highest) < 1000:
            return []
        ranks = [(b < 1000, b > 12, a < b) for a, b in zip(lowest, highest, strict=True)]
        ranked = [each for _, each in sorted(zip(ranks, parts, strict=True))]
        return ranked if len(set(ranks)) == 3 else []

    def has_focus(self, node: Node) -> bool:
        return State.FOCUSED.among(self.call(method(node, "Accessible.GetState"))[0])

    def items(self, menu: Node) -> list[tuple[Node, str]]:
        nodes = self.all_children(menu)
        names = self.call(*(attribute(each, "Accessible", "Name") for each in nodes))
        return [(each, (name or "").strip()) for each, name in zip(nodes, names, strict=True)]

    def having(self, state: State, items: list[tuple[Node, str]]) -> list[bool]:
        calls = (method(each, "Accessible.GetState") for each, _ in items)
        return [state.among(each) for each in self.call(*calls)]

    def number(self, node: Node) -> str:
        return number_text(self.call(attribute(node, "Value", "CurrentValue"))[0] or 0)

    def index_at(self, node: Node, in_view: Rect) -> int:
        [child] = self.call(
            method(node, "Component.GetAccessibleAtPoint", "iiu", *in_view.centre, 0)
        )
        if not child or child[1] == _NOTHING:
            return 0
        return int(self.call(method(child, "Accessible.GetIndexInParent"))[0] or 0)

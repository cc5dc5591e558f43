"""Correcting what GTK 4 says of its widgets, which differs from every other toolkit."""

import re
from typing import NamedTuple

from hydra_computer_use.linux.bus import Bus, Node, method
from hydra_computer_use.screen import Point, Rect

_PASSWORD_ROLE = 40
_MASKS = frozenset("●•✱✺*")
_TWO_WORDS_JOINED = re.compile(r"([A-Z][a-z]+){2,}")


class Placement(NamedTuple):
    """Where a window's content is. Widgets know only their places in it, in scaled units."""

    origin: Point
    scale: int

    @classmethod
    def of(cls, content: Rect, window: Rect) -> "Placement":
        """`window` is X's, which includes a border or a shadow on every side."""
        scale = max(1, min(window.width // content.width, window.height // content.height))
        left = (window.width - scale * content.width) // 2
        top = (window.height - scale * content.height) // 2
        return cls(Point(window.x + left, window.y + top), scale)

    def on_screen(self, box: Rect) -> Rect:
        x, y, width, height = (self.scale * each for each in box)
        return Rect(self.origin.x + x, self.origin.y + y, width, height)


def is_password(bus: Bus, node: Node) -> bool:
    """Its role's name and its text are those of any field. Only what it draws is masked."""
    role, drawn = bus.call(
        method(node, "Accessible.GetRole"), method(node, "Text.GetStringAtOffset", "iu", 0, 0)
    )
    return role in (_PASSWORD_ROLE, None) or bool(drawn and drawn[0] in _MASKS)


def plain_name(name: str, kind: str, app: str) -> str:
    """A widget with no name gives that of its class, and a button gives its label twice."""
    prefix = re.escape(app.rpartition(".")[2].capitalize())
    is_class = re.fullmatch(rf"(Gtk|Adw|{prefix})[A-Z]\w*", name) or (
        kind in ("widget", "text box") and _TWO_WORDS_JOINED.fullmatch(name)
    )
    if is_class and kind != "label":
        return ""
    half = (words := name.replace("_", "", 1))[: len(words) // 2]
    return half if kind == "button" and words == f"{half} {half}" else name

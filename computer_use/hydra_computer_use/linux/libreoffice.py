"""Reading LibreOffice, which draws most of its own widgets inside a GTK window."""

from itertools import product

from hydra_computer_use.linux.bus import Bus, Node, attribute, method
from hydra_computer_use.screen import Rect

APP = "soffice"
ENDLESS = 2**24
"""A table with more children than this is a sheet."""
_MOST_CELLS = 3000


class Office:
    """For one reading, which has to meet a widget before those inside it."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._top_by_size: dict[tuple[int, int], int] = {}
        self._drop: int | None = None

    def place(self, node: Node, kind: str, box: Rect) -> Rect | None:
        """Where a widget really is, or None if it is not drawn.

        Its own widgets may leave out the height of GTK's menu bar, and include a copy of that bar.
        """
        [said] = self._bus.call(method(node, "Accessible.GetAttributes"))
        if (said or {}).get("toolkit") == "gtk":
            self._top_by_size[box[2:]] = box.y
            return box
        if kind == "root pane" and self._drop is None and box[2:] in self._top_by_size:
            self._drop = self._top_by_size[box[2:]] - box.y  # It fills a panel of GTK's.
        if self._drop is None:
            return box
        return None if kind == "menu bar" else box._replace(y=box.y + self._drop)

    def filled_cells(self, sheet: Node, view: Rect) -> list[Node]:
        """Those in view that hold something, row by row."""
        call, y = self._bus.call, view.y - (self._drop or 0)
        corners = ((view.x + 2, y + 2), (view.x + view.width - 3, y + view.height - 3))
        at = (method(sheet, "Component.GetAccessibleAtPoint", "iiu", *each, 0) for each in corners)
        width, *ends = call(attribute(sheet, "Table", "NColumns"), *at)
        indexes = call(*(method(each, "Accessible.GetIndexInParent") for each in ends if each))
        if not width or len(indexes) != 2 or None in indexes or min(indexes) < 0:
            return []
        (top, left), (bottom, right) = (divmod(each, width) for each in indexes)
        columns = range(min(left, right), max(left, right) + 1)
        places = product(range(top, bottom + 1)[: _MOST_CELLS // len(columns)], columns)
        found = call(*(method(sheet, "Table.GetAccessibleAt", "ii", *each) for each in places))
        cells = [each for each in found if each]
        lengths = call(*(attribute(each, "Text", "CharacterCount") for each in cells))
        return [each for each, length in zip(cells, lengths, strict=True) if length]

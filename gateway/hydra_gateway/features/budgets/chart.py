"""Bar charts. Import it on use, since it loads Pillow."""

import io
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date

from PIL import Image, ImageDraw, ImageFont

from hydra_channels.frozen import frozen
from hydra_gateway.base.text import money
from hydra_gateway.features.budgets.spending import Spent

_WIDTH, _PANEL, _MARGIN = 840, 270, 24
_INK, _FAINT, _LIMIT = "#1f2328", "#656d76", "#cf222e"
GREEN, BLUE, GREY = "#1a7f37", "#0969da", "#afb8c1"


@frozen
class Panel:
    title: str
    bars: Mapping[str, Mapping[str, float]]
    """By a name of one or two lines: a stack of amounts, by colour."""
    label: Callable[[float], str]
    limit: float | None = None
    unknown: Collection[str] = ()
    """The bars whose amounts, or a part of them, are not known."""


def chart(days: Mapping[date, Spent], dollars: float | None) -> bytes:
    """A PNG chart of turns by day, under one of dollars if any cost is known."""
    named, panels = {f"{day:%a}\n{day.day}": spent for day, spent in days.items()}, []
    if any(spent.dollars for spent in days.values()):
        bars = {day: {GREEN: spent.dollars} for day, spent in named.items()}
        title = "Dollars a day" + (
            f" (red line: the budget of {money(dollars)})" if dollars else ""
        )
        panels.append(Panel(title, bars, lambda v: f"{v:.{2 if v < 100 else 0}f}", dollars))
    bars = {
        day: {BLUE: max(0, spent.turns - spent.unpriced), GREY: spent.unpriced}
        for day, spent in named.items()
    }
    unknown = any(spent.unpriced for spent in days.values())
    title = "Turns a day" + (" (grey: cost unknown)" if unknown else "")
    return draw([*panels, Panel(title, bars, lambda value: f"{value:.0f}")])


def draw(panels: Sequence[Panel]) -> bytes:
    """A PNG of the panels, with the first at the top."""
    image = Image.new("RGB", (_WIDTH, _PANEL * len(panels)), "white")
    for index, panel in enumerate(panels):
        _panel(ImageDraw.Draw(image), _PANEL * index, panel)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _panel(pen: ImageDraw.ImageDraw, top: int, panel: Panel) -> None:
    bars, limit = panel.bars, panel.limit
    large, small = ImageFont.load_default(24), ImageFont.load_default(18)
    floor, step = top + _PANEL - 56, (_WIDTH - 2 * _MARGIN) / len(bars)
    scale = (_PANEL - 132) / (max(limit or 0, *(sum(bar.values()) for bar in bars.values())) or 1)
    pen.text((_MARGIN, top + 14), panel.title, _INK, large)
    if limit:
        level = floor - limit * scale
        pen.line((_MARGIN, level, _WIDTH - _MARGIN, level), _LIMIT, 2)
    for index, (name, bar) in enumerate(bars.items()):
        middle, level = _MARGIN + (index + 0.5) * step, float(floor)
        for colour, amount in bar.items():
            if amount:
                base, level = level, level - max(2, amount * scale)
                pen.rectangle((middle - step * 0.36, level, middle + step * 0.36, base), colour)
        total = sum(bar.values())
        words = (panel.label(total) if total else "", "unknown" if name in panel.unknown else "")
        if text := " + ".join(filter(None, words)):
            at = (middle, level - 6)
            pen.text(at, text, _INK, small, "ms", stroke_width=3, stroke_fill="white")
        for row, line in enumerate(name.split("\n")):
            pen.text((middle, floor + 22 + 21 * row), line, _FAINT, small, "ms")
    pen.line((_MARGIN, floor, _WIDTH - _MARGIN, floor), _FAINT)

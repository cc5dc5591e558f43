"""Recent days as bars. Import it on use, since it loads Pillow."""

import io
from collections.abc import Callable, Mapping
from datetime import date

from PIL import Image, ImageDraw, ImageFont

from hydra_gateway.budgets.spending import Spent
from hydra_gateway.turns.progress import money

_WIDTH, _PANEL, _MARGIN = 840, 270, 24
_INK, _FAINT, _LIMIT = "#1f2328", "#656d76", "#cf222e"
_DOLLARS, _PRICED, _UNPRICED = "#1a7f37", "#0969da", "#afb8c1"


def chart(days: Mapping[date, Spent], dollars: float | None) -> bytes:
    """A PNG of turns, under one of dollars against their limit if any cost is known."""
    has_costs = any(spent.dollars for spent in days.values())
    image = Image.new("RGB", (_WIDTH, _PANEL * (1 + has_costs)), "white")
    pen = ImageDraw.Draw(image)
    if has_costs:
        bars = {day: {_DOLLARS: spent.dollars} for day, spent in days.items()}
        title = "Dollars a day" + (
            f" (red line: the budget of {money(dollars)})" if dollars else ""
        )
        _panel(pen, 0, title, bars, lambda value: f"{value:.{2 if value < 100 else 0}f}", dollars)
    bars = {
        day: {_PRICED: max(0, spent.turns - spent.unpriced), _UNPRICED: spent.unpriced}
        for day, spent in days.items()
    }
    unknown = any(spent.unpriced for spent in days.values())
    title = "Turns a day" + (" (grey: cost unknown)" if unknown else "")
    _panel(pen, _PANEL * has_costs, title, bars, lambda value: f"{value:.0f}", None)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _panel(
    pen: ImageDraw.ImageDraw,
    top: int,
    title: str,
    bars: Mapping[date, Mapping[str, float]],
    label: Callable[[float], str],
    limit: float | None,
) -> None:
    """Each bar is a stack of amounts, by colour."""
    large, small = ImageFont.load_default(24), ImageFont.load_default(18)
    floor, step = top + _PANEL - 56, (_WIDTH - 2 * _MARGIN) / len(bars)
    scale = (_PANEL - 132) / (max(limit or 0, *(sum(bar.values()) for bar in bars.values())) or 1)
    pen.text((_MARGIN, top + 14), title, _INK, large)
    if limit:
        level = floor - limit * scale
        pen.line((_MARGIN, level, _WIDTH - _MARGIN, level), _LIMIT, 2)
    for index, (day, bar) in enumerate(bars.items()):
        middle, level = _MARGIN + (index + 0.5) * step, float(floor)
        for colour, amount in bar.items():
            if amount:
                base, level = level, level - max(2, amount * scale)
                pen.rectangle((middle - step * 0.36, level, middle + step * 0.36, base), colour)
        if total := sum(bar.values()):
            at, text = (middle, level - 6), label(total)
            pen.text(at, text, _INK, small, "ms", stroke_width=3, stroke_fill="white")
        pen.text((middle, floor + 22), f"{day:%a}", _FAINT, small, "ms")
        pen.text((middle, floor + 43), str(day.day), _FAINT, small, "ms")
    pen.line((_MARGIN, floor, _WIDTH - _MARGIN, floor), _FAINT)

"""Screenshots, made small enough that no model shrinks them again and shifts their points."""

import asyncio
import io
import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageChops

from hydra_computer_use.desktop import Desktop, DesktopError
from hydra_computer_use.screen import Point, Rect, Tree

_LONGEST_SIDE = 1280
_MOST_PIXELS = 1280 * 800
_CARET_WIDTH = 3


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    width: int
    height: int
    display: Rect

    def on_screen(self, point: Point) -> Point:
        if not Rect(0, 0, self.width, self.height).holds(point):
            raise DesktopError(f"{tuple(point)} is outside the {self.width}x{self.height} picture.")
        x, y, width, height = self.display
        return Point(x + point.x * width // self.width, y + point.y * height // self.height)


async def display_of(desktop: Desktop, tree: Tree) -> Rect:
    displays = await desktop.displays()
    middle = (tree.bounds or displays[0]).centre
    return next((each for each in displays if each.holds(middle)), displays[0])


async def window_area(desktop: Desktop, tree: Tree) -> Rect:
    display = await display_of(desktop, tree)
    return (tree.bounds and tree.bounds.within(display)) or display


def differ(one: Picture, other: Picture) -> bool:
    """Whether more has changed between two pictures of one area than a blinking caret would."""
    first, second = (Image.open(io.BytesIO(each.jpeg)).convert("L") for each in (one, other))
    changed = ImageChops.difference(first, second).point(lambda level: 255 * (level > 32))
    box = changed.getbbox()
    return bool(box and box[2] - box[0] > _CARET_WIDTH)


async def take(desktop: Desktop, display: Rect) -> Picture:
    with TemporaryDirectory(prefix="hydra-screen-") as folder:
        file = Path(folder, "screen.png")
        await desktop.capture(display, file)
        try:
            return await asyncio.to_thread(_shrink, file, display)
        except OSError:
            raise DesktopError("The screenshot could not be read.") from None


def _shrink(file: Path, display: Rect) -> Picture:
    with Image.open(file) as image:
        width, height = image.size
        scale = min(1, _LONGEST_SIDE / max(width, height), math.sqrt(_MOST_PIXELS / width / height))
        size = (max(1, int(width * scale)), max(1, int(height * scale)))
        small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    small.save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return Picture(jpeg.getvalue(), *size, display)

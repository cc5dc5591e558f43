"""Screenshots, made small enough that no model shrinks them again and shifts their points."""

import asyncio
import io
import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from hydra_computer_use.desktop import Desktop, DesktopError
from hydra_computer_use.screen import Point, Rect

_LONGEST_SIDE = 1280
_MOST_PIXELS = 1280 * 800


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

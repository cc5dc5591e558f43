"""Comparing two pictures of a page, and laying them out for a phone. Each function blocks."""

import io

from PIL import Image, ImageChops, ImageDraw, ImageFont

from hydra_gateway.features.coding.preview.capture import (
    DARK,
    LIGHT,
    SCALE,
    SCREEN,
    AppFailed,
    Page,
)

_WIDTH, _HEIGHT = (SCALE * side for side in SCREEN)
_MOST_PIXELS = 24_000_000
_NOISE = 3  # Of 255. Smoothed edges differ by this much between two runs.
_GAP, _CAPTION, _FRAME = 24, 88, "#59616b"


def first_screens(page: Page, scheme: str, screens: int = 1) -> bytes:
    image = _opened(page, scheme)
    return _png(image.crop((0, 0, _WIDTH, min(image.height, screens * _HEIGHT))))


def before_and_after(before: Page, after: Page) -> bytes | None:
    """Both side by side, scrolled to the first difference. None if they look the same."""
    for scheme in (LIGHT, DARK):
        images = _opened(before, scheme), _opened(after, scheme)
        if (rows := _changed_rows(*images)) is None:
            continue
        height = max(image.height for image in images)
        top = (
            0 if rows[0] < _HEIGHT * 0.8 else max(0, min(rows[0] - _HEIGHT // 4, height - _HEIGHT))
        )
        bottom = min(height, max(top + _HEIGHT, min(rows[1] + 2 * _GAP, top + _HEIGHT * 3 // 2)))
        sheet = Image.new("RGB", (2 * _WIDTH + 3 * _GAP, bottom - top + _CAPTION + _GAP), _FRAME)
        note = ", dark mode" * (scheme == DARK) + ", scrolled" * bool(top)
        for index, (word, image) in enumerate(zip(("Before", "After"), images, strict=True)):
            left = _GAP + index * (_WIDTH + _GAP)
            sheet.paste(
                image.crop((0, top, _WIDTH, max(top, min(bottom, image.height)))), (left, _CAPTION)
            )
            middle, font = (left + _WIDTH // 2, _CAPTION // 2), ImageFont.load_default(52)
            ImageDraw.Draw(sheet).text(middle, word + note, "white", font, anchor="mm")
        return _png(sheet)
    return None


def _changed_rows(old: Image.Image, new: Image.Image) -> tuple[int, int] | None:
    difference = ImageChops.difference(old, new)  # Over the rows that both have.
    box = difference.point(lambda level: level > _NOISE).getbbox()
    if old.height != new.height:
        return box[1] if box else difference.height, max(old.height, new.height)
    return (box[1], box[3]) if box else None


def _opened(page: Page, scheme: str) -> Image.Image:
    try:
        with Image.open(io.BytesIO(page.pictures[scheme]), formats=["PNG"]) as file:
            if file.width * file.height > _MOST_PIXELS or file.height > 20 * file.width:
                raise ValueError
            image = file.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise AppFailed("gave a picture that cannot be read") from None
    # A phone zooms out of a page that is too wide for it.
    return image.resize((_WIDTH, max(1, image.height * _WIDTH // image.width)))


def _png(image: Image.Image) -> bytes:
    image.save(data := io.BytesIO(), "PNG", compress_level=3)
    return data.getvalue()

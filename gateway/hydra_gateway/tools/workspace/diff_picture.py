"""The start of a patch as a picture: narrow, with large type, so that it reads on a phone."""

import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.styles import get_style_by_name
from pygments.util import ClassNotFound

_COLUMNS, _ROWS = 52, 60
_TYPE_SIZE, _ROW_HEIGHT, _MARGIN = 26, 34, 14
_MONOSPACED = (
    "Menlo.ttc",
    "DejaVuSansMono.ttf",
    "LiberationMono-Regular.ttf",
    "NotoSansMono-Regular.ttf",
)
_PAPER, _INK, _FAINT, _HEADING = "#0d1117", "#e6edf3", "#8b949e", "#30363d"
_BACKGROUNDS = {"+": "#12361f", "-": "#4a1a1e"}
_SIGNS = {"+": "#56d364", "-": "#ff7b72"}


class _Row(NamedTuple):
    background: str
    cells: list[tuple[str, str]]
    """Each a character and its colour."""


def draw_patch(patch: str) -> bytes:
    """Draw a patch as a PNG. Redact the patch first: a picture cannot be."""
    rows = list(itertools.islice(_rows(patch), _ROWS + 1))
    if len(rows) > _ROWS:
        rows[-1] = _Row(_HEADING, [(letter, _INK) for letter in "… the rest is in the patch file"])
    font = _font()
    cell = round(font.getlength("0"))
    size = (2 * _MARGIN + cell * _COLUMNS, _ROW_HEIGHT * len(rows) + _MARGIN)
    image = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(image)
    for index, row in enumerate(rows):
        top = index * _ROW_HEIGHT
        pen.rectangle((0, top, size[0], top + _ROW_HEIGHT), row.background)
        for column, (letter, colour) in enumerate(row.cells):
            if letter != " ":
                image.paste(colour, (_MARGIN + column * cell, top), _glyph(letter, cell))
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=2)
    return png.getvalue()


def _rows(patch: str) -> Iterator[_Row]:
    lexer: Lexer = TextLexer()
    in_hunk = False
    for line in patch.split("\n"):
        line = line[: 4 * _COLUMNS].expandtabs(4).rstrip("\r")
        if line.startswith("diff --git "):
            name, in_hunk = line.rpartition(" b/")[2] or line, False
            lexer = _lexer(name)
            yield from _wrapped(_HEADING, "", [(letter, _INK) for letter in name])
        elif line.startswith(("@@", "GIT binary patch", "rename from", "deleted file")):
            in_hunk = line.startswith("@@")
            yield _Row(_PAPER, [(letter, _FAINT) for letter in line[:_COLUMNS]])
        elif in_hunk and line[:1] in ("+", "-", " "):
            yield from _wrapped(
                _BACKGROUNDS.get(line[0], _PAPER), line[0], _coloured(line[1:], lexer)
            )


def _wrapped(background: str, sign: str, cells: list[tuple[str, str]]) -> Iterator[_Row]:
    room = _COLUMNS - 2 * len(sign)
    for start in range(0, max(1, len(cells)), room):
        gutter = [("›" if start else sign, _SIGNS.get(sign, _FAINT)), (" ", _INK)] if sign else []
        yield _Row(background, gutter + cells[start : start + room])


def _coloured(source: str, lexer: Lexer) -> list[tuple[str, str]]:
    style = get_style_by_name("github-dark")
    cells = []
    for token, text in lexer.get_tokens(source):
        colour = style.style_for_token(token)["color"] if style.styles_token(token) else None
        cells += [(letter, f"#{colour}" if colour else _INK) for letter in text if letter != "\n"]
    return cells


def _lexer(name: str) -> Lexer:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return TextLexer()


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _MONOSPACED:
        with suppress(OSError):
            return ImageFont.truetype(name, _TYPE_SIZE)
    return ImageFont.load_default(_TYPE_SIZE)


@lru_cache(maxsize=512)
def _glyph(letter: str, width: int) -> Image.Image:
    """One character's image. Stamping it is many times quicker than drawing each line."""
    mask = Image.new("L", (width, _ROW_HEIGHT))
    ImageDraw.Draw(mask).text((width / 2, _TYPE_SIZE), letter, 255, _font(), anchor="ms")
    return mask

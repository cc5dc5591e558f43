"""What the agent's read tool shows of an open file or folder."""

import time
from collections.abc import Iterable, Iterator
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from hydra_gateway.base.text import counted
from hydra_gateway.tools.agents.text_edits import shown
from hydra_gateway.tools.agents.toolbox import ToolFailed, ToolResult
from hydra_gateway.tools.files import pictures

MOST_LINES, MOST_BYTES = 1890, 40_000
"""With room left, in a ToolResult, for a path and a note."""
_LONGEST_LINE, _SECONDS = 2000, 30
_MOST_ATTACHED_BYTES = 20 * 2**20
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".avif")
_CONTROLS = bytes((*range(9), *range(14, 27), *range(28, 32)))


def is_binary(data: bytes) -> bool:
    start = data[:8192]
    return b"\0" in start or len(start.translate(None, _CONTROLS)) < len(start) * 0.7


def read_file(file: FileIO, path: Path, offset: int, limit: int) -> ToolResult:
    """Blocks."""
    reader = BufferedReader(file, 2**16)
    start = reader.peek()
    is_pdf = start.startswith(b"%PDF-")
    if is_pdf or path.suffix.lower() in _PICTURES:
        if len(data := reader.read(_MOST_ATTACHED_BYTES + 1)) > _MOST_ATTACHED_BYTES:
            raise ToolFailed(f"{path} is too large to attach. Make a smaller one with bash.")
        try:
            kind = "application/pdf" if is_pdf else pictures.MEDIA_TYPE
            attachment = kind, data if is_pdf else pictures.prepared(data)
        except pictures.BadPicture:
            raise ToolFailed(f"{path} is damaged, too large, or not a picture.") from None
        return ToolResult(f"{path} is attached.", (attachment,))
    if is_binary(start):
        raise ToolFailed(f"{path} is a binary file. Look into it with the bash tool.")
    lines = _lines(reader)
    skipped = sum(1 for _ in islice(lines, offset - 1))
    numbered = (f"{number}: {_shortened(line)}" for number, line in enumerate(lines, offset))
    page = _page(numbered, skipped, offset, limit, "line")
    return ToolResult(f"<path>{path}</path>\n<type>file</type>\n<content>\n{page}\n</content>")


def read_folder(names: list[str], path: Path, offset: int, limit: int) -> ToolResult:
    page = _page(names[offset - 1 :], len(names[: offset - 1]), offset, limit, "name")
    return ToolResult(f"<path>{path}</path>\n<type>directory</type>\n<entries>\n{page}\n</entries>")


def _lines(reader: BinaryIO) -> Iterator[bytes]:
    """The start of each, so that one endless line cannot fill the memory."""
    deadline = time.monotonic() + _SECONDS
    while line := reader.readline(_LONGEST_LINE * 4 + 8):
        rest = line
        while rest and not rest.endswith(b"\n") and time.monotonic() < deadline:
            rest = reader.readline(2**16)
        if time.monotonic() >= deadline:
            raise ToolFailed("The file is too large to read that far. Use the bash tool.")
        yield line


def _shortened(line: bytes) -> str:
    text = shown(line).removesuffix("\n")
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}... (line cut short)"


def _page(rows: Iterable[str], skipped: int, offset: int, limit: int, noun: str) -> str:
    page: list[str] = []
    size = 0
    for row in rows:
        size += len(row.encode(errors="replace")) + 1
        if len(page) == min(limit, MOST_LINES) or size > MOST_BYTES:
            after = offset + len(page)
            note = f"(These are {noun}s {offset}-{after - 1}. Go on with offset={after}.)"
            return "\n".join((*page, "", note))
        page.append(row)
    total = counted(skipped + len(page), noun)
    if not page and offset > 1:
        raise ToolFailed(f"offset {offset} is past the end: it has {total}.")
    return "\n".join((*page, "", f"(That is the end: {total} in all.)"))

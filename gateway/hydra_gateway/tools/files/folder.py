"""The attachments folder: one subfolder for each turn, within a size and an age."""

import hashlib
import os
import re
import shutil
import threading
import unicodedata
from contextlib import suppress
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Attachment
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import DAY, HOUR, Timing
from hydra_gateway.core.turns.records import Turn

_NAME_BYTES = 120
_ENDING_BYTES = 16


@frozen
class Bounds:
    turn_files: int = 20
    turn_bytes: int = 100 * 2**20
    disk_bytes: int = 2**30
    keep_seconds: float = 7 * DAY
    in_use_seconds: float = HOUR
    """For this long a turn may still be reading its files, so they never give way to others."""


def safe_name(name: str) -> str:
    """The last part of a path, without what a shell or a prompt would read as syntax."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else "_" for c in last)
    if len(plain.encode()) > _NAME_BYTES:
        stem, ending = plain.encode()[: _NAME_BYTES - _ENDING_BYTES], Path(plain).suffix.encode()
        plain = (stem + ending[:_ENDING_BYTES]).decode(errors="ignore")
    return plain if plain.strip("._") else "file"


class AttachmentFolder:
    """Stores attachments on disk. Its methods block, and may be called from any thread."""

    def __init__(self, root: Path, bounds: Bounds, timing: Timing) -> None:
        self._root, self._bounds, self._timing = root, bounds, timing
        self._lock = threading.Lock()

    def path(self, turn: Turn, attachment: Attachment) -> Path:
        # The prefix keeps equal names apart, and an upload from passing for an agent's AGENTS.md.
        source = f"{turn.sender} {attachment.reference}".encode()
        prefix = hashlib.blake2b(source, digest_size=4).hexdigest()
        return self._root / str(turn.id) / f"{prefix}-{safe_name(attachment.name)}"

    def get(self, path: Path) -> bytes | None:
        with self._lock:
            try:
                data = path.read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                return None
            self._mark_used(path.parent)
            return data

    def put(self, path: Path, data: bytes) -> None:
        with self._lock:
            self._make_room(len(data))
            for folder in (self._root, path.parent):
                folder.mkdir(mode=0o700, exist_ok=True)
            unfinished = path.with_name(".unfinished")
            unfinished.write_bytes(data)
            unfinished.replace(path)
            self._mark_used(path.parent)

    def expire(self) -> None:
        with self._lock:
            for age, folder in self._oldest_first():
                if age > self._bounds.keep_seconds:
                    shutil.rmtree(folder, ignore_errors=True)

    def discard(self, turn_id: int) -> None:
        with self._lock:
            shutil.rmtree(self._root / str(turn_id), ignore_errors=True)

    def _mark_used(self, folder: Path) -> None:
        now = self._timing.now()
        os.utime(folder, (now, now))

    def _make_room(self, needed: int) -> None:
        folders = [(age, folder, _size(folder)) for age, folder in self._oldest_first()]
        excess = needed + sum(size for _, _, size in folders) - self._bounds.disk_bytes
        for age, folder, size in folders:
            if excess > 0 and age > self._bounds.in_use_seconds:
                shutil.rmtree(folder, ignore_errors=True)
                excess -= size
        if excess > 0:
            raise TurnError("The folder for attachments is full. Send that again in an hour.")

    def _oldest_first(self) -> list[tuple[float, Path]]:
        now = self._timing.now()
        folders = (each for each in self._root.glob("[0-9]*") if each.is_dir())
        return sorted(((now - each.stat().st_mtime, each) for each in folders), reverse=True)


def _size(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # An agent may be moving it into a project.
            total += file.lstat().st_size
    return total

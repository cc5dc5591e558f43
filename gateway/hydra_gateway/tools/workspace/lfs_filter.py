"""A git filter process that stores and restores Git LFS files, and does nothing else.

It stands in for git-lfs, which would read a worktree's settings, install hooks and use the network.
It runs by itself, in the sandbox too, so it imports only the standard library.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*"
)
LONGEST_POINTER = 1024
_PACKET = 65516


def object_file(store: Path, oid: str) -> Path:
    return store / oid[:2] / oid[2:4] / oid


def _packets() -> Iterator[bytes]:
    """Those up to the next flush."""
    while length := int(sys.stdin.buffer.read(4) or b"0", 16):
        yield sys.stdin.buffer.read(length - 4)


def _send(*packets: bytes, source: IO[bytes] | None = None) -> None:
    for packet in iter(lambda: source.read(_PACKET), b"") if source else packets:
        sys.stdout.buffer.write(b"%04x%b" % (len(packet) + 4, packet))
    sys.stdout.buffer.write(b"0000")
    sys.stdout.buffer.flush()


def _store(content: IO[bytes], store: Path) -> bytes:
    """Returns the pointer."""
    oid = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    size = content.tell()
    if not (file := object_file(store, oid)).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        content.seek(0)
        with (unfinished := store / f"{oid}-{os.getpid()}.tmp").open("wb") as copy:
            shutil.copyfileobj(content, copy)
        unfinished.replace(file)
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n".encode()


def _answer(is_clean: bool, content: IO[bytes], stores: list[Path]) -> None:
    content.seek(0)
    pointer = POINTER.fullmatch(start := content.read(LONGEST_POINTER))
    content.seek(0)
    files = (object_file(store, pointer[1].decode()) for store in stores) if pointer else ()
    _send(b"status=success\n")
    if is_clean and start and not pointer:
        _send(_store(content, stores[0]))
    elif not is_clean and (found := next(filter(Path.is_file, files), None)):
        with found.open("rb") as stored:
            _send(source=stored)
    else:  # A file that was never downloaded stays a pointer.
        _send(source=content)
    _send()


def main() -> None:
    """New objects go to the first store."""
    stores = [*map(Path, sys.argv[1:] or [os.environ["HYDRA_LFS_STORE"]])]
    list(_packets())
    _send(b"git-filter-server\n", b"version=2\n")
    list(_packets())
    _send(b"capability=clean\n", b"capability=smudge\n")
    while request := list(_packets()):
        with tempfile.SpooledTemporaryFile(2**20) as content:
            for packet in _packets():
                content.write(packet)
            _answer(b"command=clean\n" in request, content, stores)


if __name__ == "__main__":
    main()

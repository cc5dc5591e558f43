"""The Unix socket through which `hydra-bot` talks to a running Hydra: one JSON object a line.

Only the standard library is imported here, so that a client starts quickly.
"""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LONGEST_LINE = 16 * 2**20
ONLY_CHAT = "The daemon is not running, and cannot start until you leave the chat in your terminal."
_LONGEST_ADDRESS = 103  # Bytes, on macOS. Linux allows 107.


class DaemonError(Exception):
    """A request to the daemon failed. The text is fit to print."""


class NotRunning(DaemonError):
    pass


def socket_path(home: Path) -> Path:
    return home / "run" / "control.sock"


@contextmanager
def address_of(home: Path) -> Iterator[str]:
    """The socket's address, for `bind` or `connect`.

    A path that is too long for them is reached through a link.
    """
    path = socket_path(home)
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir="/tmp") as folder:  # TMPDIR may be too long as well.
        Path(folder, "run").symlink_to(path.parent.absolute())
        yield f"{folder}/run/{path.name}"


def encoded(message: Mapping[str, object]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def connect(home: Path, seconds: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(seconds)
    try:
        with address_of(home) as address:
            connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError | NotADirectoryError):
            raise NotRunning(f"Hydra is not running with {home}.") from None
        raise DaemonError(f"Cannot reach {socket_path(home)}: {error.strerror or error}.") from None
    return connection


def result_of(line: bytes) -> dict[str, Any]:
    if not line.endswith(b"\n"):
        raise DaemonError("Hydra stopped before it answered.")
    answer = json.loads(line)
    if "error" in answer:
        raise DaemonError(answer["error"])
    return dict(answer["result"])


def ask_daemon(
    home: Path, name: str, arguments: Mapping[str, object] | None = None, *, seconds: float = 60
) -> dict[str, Any]:
    """Send a request and block until its result comes.

    Raises NotRunning, or DaemonError if Hydra refuses or does not answer in time.
    """
    with connect(home, seconds) as connection, connection.makefile("rb") as lines:
        try:
            connection.sendall(encoded({"name": name, "arguments": dict(arguments or {})}))
            return result_of(lines.readline(LONGEST_LINE))
        except TimeoutError:
            raise DaemonError(f"Hydra is running but gave no answer in {seconds:g} s.") from None
        except OSError:
            raise DaemonError("Hydra stopped before it answered.") from None

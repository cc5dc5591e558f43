"""`hydra-bot logs`. It reads the files, so it needs no daemon."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from hydra_gateway.cli.options import EnvFile, fail, settings_for

_POLL_SECONDS = 0.2


def logs(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many to show.")] = 50,
    env_file: EnvFile = None,
) -> None:
    """Print the end of the daemon's log."""
    from hydra_channels.terminal.channel import printable
    from hydra_gateway.base.logs import log_file

    file = log_file(settings_for(context, env_file).home)
    if not follow and not os.path.lexists(file):
        print(f"There is no log yet at {file}.")
        return
    try:
        with suppress(KeyboardInterrupt):
            for line in _read(file, min(lines, 10**7), follow=follow):
                print(printable(line.decode(errors="replace")), end="", flush=True)
    except BrokenPipeError:
        raise  # The command line's library ends quietly on this.
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.")


def _read(file: Path, lines: int, *, follow: bool) -> Iterator[bytes]:
    with _once_there(file) as current:
        last: deque[bytes] = deque(maxlen=lines)
        for older in sorted(file.parent.glob(f"{file.name}.[0-9]"), reverse=True):
            with suppress(FileNotFoundError), older.open("rb") as rotated:
                last.extend(rotated)
        last.extend(current)
        yield from last
        if follow:
            yield from _until_rotated(file, current)
    while follow:
        with _once_there(file) as current:
            yield from _until_rotated(file, current)


def _once_there(file: Path) -> BinaryIO:
    while True:
        with suppress(FileNotFoundError):
            return file.open("rb")
        time.sleep(_POLL_SECONDS)


def _until_rotated(file: Path, current: BinaryIO) -> Iterator[bytes]:
    with suppress(FileNotFoundError):
        while os.path.samestat(file.stat(), os.fstat(current.fileno())):
            yield from current
            time.sleep(_POLL_SECONDS)
    yield from current

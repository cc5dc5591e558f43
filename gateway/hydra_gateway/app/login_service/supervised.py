"""What differs in a process that a supervisor started."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

SUPERVISOR = "HYDRA_SUPERVISOR"
"""A variable that the service's file sets to launchd or systemd."""
OUTPUT = Path("logs", "service.log")
"""Where launchd sends standard output and error, under HYDRA_HOME."""
PROXIES = tuple(
    spelling
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
    for spelling in (name, name.lower())
)
_MOST_OUTPUT = 128 * 2**10


def trim_output(home: Path) -> None:
    """Shorten launchd's output file, which it never rotates.

    It holds the file open to append, so it is cut in place.
    """
    with suppress(OSError), (home / OUTPUT).open("r+b") as output:
        if output.seek(0, os.SEEK_END) > _MOST_OUTPUT:
            output.seek(-_MOST_OUTPUT // 4, os.SEEK_END)
            kept = output.read().partition(b"\n")[2]
            output.seek(0)
            output.write(kept)
            output.truncate()


def adopt_proxies(variables: Mapping[str, str]) -> None:
    """Copy proxy settings into the environment.

    One with a password is kept in .env, but libraries look only at the environment.
    """
    if SUPERVISOR in os.environ:
        os.environ.update(
            {name: variables[name] for name in PROXIES if "@" in variables.get(name, "")}
        )


def exit_status(status: str | int | None, environment: Mapping[str, str]) -> str | int | None:
    """The status to exit with under this supervisor.

    launchd tells only success from failure, and retries every failure for ever.
    """
    return 0 if status == os.EX_CONFIG and environment.get(SUPERVISOR) == "launchd" else status

"""What launchd and systemd have in common."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from hydra_channels.frozen import frozen

_COMMAND_SECONDS = 60  # Stopping a job can take the 30 that Hydra is given to finish.


class ServiceError(Exception):
    """The service could not be managed. The text says what to do."""


@frozen
class Job:
    """What to run. Paths are absolute, and nothing here is secret."""

    command: tuple[str, ...]
    variables: Mapping[str, str]
    folder: Path
    home: Path


class Supervisor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def file(self) -> Path: ...

    def render(self, job: Job) -> str: ...

    def installed_home(self) -> Path | None:
        """The HYDRA_HOME that the installed file names."""

    def require_session(self) -> None:
        """Raises unless this user's services can be managed from here."""

    def start(self) -> None:
        """Read the file afresh, and run it now and at each login. It must be stopped."""

    def stop(self) -> None:
        """Stop the process, and return once it has gone. Having none is not an error."""

    def restart(self) -> None:
        """Restart in one request, so that it comes back even if this command is cut off."""

    def remove(self) -> None:
        """Delete the file, and all trace of it. It must be stopped."""

    def process(self) -> int | None:
        """The id of the running process."""

    def output(self, home: Path) -> str:
        """Where to read what the process has printed."""

    def advice(self) -> list[str]:
        """What the user should know once it is installed."""


def call(environment: Mapping[str, str], *command: str) -> subprocess.CompletedProcess[str]:
    if not (program := shutil.which(command[0], path=environment.get("PATH", os.defpath))):
        raise ServiceError(
            f"There is no {command[0]} here. Have this system's own supervisor run: hydra-bot run"
        )
    try:
        return subprocess.run(
            (program, *command[1:]),
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ServiceError(f"`{' '.join(command)}` did not answer. Try again.") from None


def require_success(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        said = (done.stderr or done.stdout).strip() or f"status {done.returncode}"
        raise ServiceError(f"`{' '.join(done.args)}` failed: {said}")

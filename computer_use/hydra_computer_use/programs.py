"""Running a desktop's tools: with a deadline, few variables, and nothing left behind."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from hydra_computer_use.desktop import DesktopError, Unavailable

_PASSED_ON = (
    "HOME", "USER", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
    "DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP",
    "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME", "XDG_DATA_DIRS", "XDG_CACHE_HOME",
)  # fmt: skip
_MOST_OUTPUT = 64_000


class ProgramResult(NamedTuple):
    status: int
    output: str
    errors: str


class Programs:
    def __init__(self, variables: Mapping[str, str], advice: Mapping[str, str]) -> None:
        """`advice` says, by program, how to install it."""
        self.environment = {name: variables[name] for name in _PASSED_ON if name in variables}
        self.environment.setdefault("PATH", os.defpath)
        self._advice = advice

    def find(self, program: str) -> str:
        if found := shutil.which(program, path=self.environment["PATH"]):
            return found
        raise Unavailable(f"{program} is not installed. {self._advice.get(program, '')}".strip())

    async def run(
        self, program: str, *arguments: str, given: str = "", seconds: float = 15, grace: float = 0
    ) -> ProgramResult:
        """Run a program.

        When cancelled, it has `grace` seconds to finish, so as not to die with a key down.
        """
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            self.find(program),
            *arguments,
            env=self.environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(given.encode())
                process.stdin.close()
                output, errors = await asyncio.gather(_head(process.stdout), _head(process.stderr))
                return ProgramResult(await process.wait(), output, errors)
        except BaseException as error:
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), grace)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            if isinstance(error, TimeoutError):
                raise DesktopError(f"{program} did not finish in {seconds:.0f} s.") from None
            raise


async def _head(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(_MOST_OUTPUT):
        kept = (kept + chunk)[:_MOST_OUTPUT]
    return kept.decode(errors="replace").strip()

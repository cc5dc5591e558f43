"""Running one shell line, in a sandbox or unconfined, with a deadline and bounded output."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, STDOUT

from hydra_channels.frozen import frozen
from hydra_gateway.base.processes import Children, child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.terminal_codes import without_colours
from hydra_gateway.base.text import duration
from hydra_gateway.tools.sandbox.sandbox import Sandbox

_KEPT_BYTES = 30_000
_LONGEST_LOG = 20 * 2**20
_BYTES_AT_ONCE = 2**20
_REST = 0.02  # After that many bytes, so that `yes` cannot take the whole event loop.


@frozen
class ShellResult:
    failure: str | None
    """In a few words; None if it passed."""
    output: str
    """Its end, if it was long."""
    was_cut: bool = False
    left_jobs: bool = False
    """Something that it started still runs, and can write to `log`."""
    log: Path | None = None
    """Where the whole output is, inside the sandbox. Only with one of the two above."""

    def tail(self, lines: int, characters: int) -> str:
        return "\n".join(self.output.splitlines()[-lines:])[-characters:]


@frozen
class Shell:
    settings: Settings
    children: Children
    redactor: Redactor

    async def run(
        self,
        line: str,
        directory: Path,
        seconds: float,
        sandbox: Sandbox | None = None,
        *,
        leave_jobs: bool = False,
        is_waiting: Callable[[], bool] = lambda: False,
    ) -> ShellResult:
        """`leave_jobs` counts only in a sandbox. The deadline waits while `is_waiting` is true."""
        environment = child_environment(self.settings)
        command = (shutil.which("bash", path=environment.get("PATH")) or "/bin/sh", "-c", line)
        name = f"output-{secrets.token_hex(4)}.log"
        reading, writing = os.pipe()
        output = _Output(reading, sandbox.scratch / "tmp" / name if sandbox else None)

        async def finish() -> int:
            if sandbox:
                with Path(os.devnull).open("rb") as nothing:
                    streams = (nothing.fileno(), writing, writing)
                    return await sandbox.run(command, streams, directory, leave_jobs=leave_jobs)
            child = await self.children.start(
                command, environment, directory, stdin=DEVNULL, stdout=writing, stderr=STDOUT
            )
            try:
                return await child.process.wait()
            finally:
                await child.stop()  # With what it left running.

        running = asyncio.create_task(finish())
        try:
            left = seconds
            while left > 0 and not (await asyncio.wait([running], timeout=min(left, 1)))[0]:
                left -= 0 if is_waiting() else 1
            failure: str | None = f"did not finish in {duration(seconds)}"
            if running.done():
                failure = f"failed with status {status}" if (status := running.result()) else None
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            os.close(writing)
        output.read()
        left_jobs = bool(sandbox and leave_jobs and not running.cancelled() and output.is_open)
        is_logged = (left_jobs or output.was_cut) and output.start_log()
        if not left_jobs:
            output.close()
        text = self.redactor.clean(without_colours(output.kept.decode(errors="replace")))
        if output.was_cut:  # The first line may begin with the end of a secret.
            text = text.partition("\n")[2] or text[200:]
        log = sandbox.temporary / name if sandbox and is_logged else None
        return ShellResult(failure, text.strip(), output.was_cut, left_jobs, log)


class _Output:
    """Reads a pipe until its last writer has gone, since a job dies if nobody does."""

    def __init__(self, pipe: int, log: Path | None) -> None:
        self.kept, self.is_open, self.was_cut = b"", True, False
        self._pipe, self._log_path, self._loop = pipe, log, asyncio.get_running_loop()
        self._log: int | None = None
        self._logged = self._since_rest = 0
        os.set_blocking(pipe, False)
        self._listen()

    def read(self) -> None:
        """What is in the pipe now."""
        with suppress(BlockingIOError):
            for _ in range(16):
                if self.is_open:
                    self._take(os.read(self._pipe, 2**16))
        if self.is_open and self._since_rest >= _BYTES_AT_ONCE:
            self._since_rest = 0
            self._loop.remove_reader(self._pipe)
            self._loop.call_later(_REST, self._listen)

    def start_log(self) -> bool:
        if self._log_path and self._log is None and not self._logged:
            with suppress(OSError):  # The folder is the sandbox's, so no link there is followed.
                self._log = os.open(self._log_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                self._write(self.kept)
        return self._log is not None or bool(self._logged)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            if self._log is not None:
                os.close(self._log)

    def _listen(self) -> None:
        if self.is_open:
            self._loop.add_reader(self._pipe, self.read)

    def _take(self, data: bytes) -> None:
        if not data:
            self.close()
            return
        self._since_rest += len(data)
        if not self.was_cut and len(self.kept) + len(data) > _KEPT_BYTES:
            self.was_cut = True
            self.start_log()
        self._write(data)
        self.kept = (self.kept + data)[-_KEPT_BYTES:]

    def _write(self, data: bytes) -> None:
        if self._log is not None and self._logged < _LONGEST_LOG:
            with suppress(OSError):
                self._logged += os.write(self._log, data)

"""Running an owner's setup or check command, with the agent's environment and a deadline."""

import asyncio
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, STDOUT

from hydra_gateway.base.processes import Children, child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing, wait_for_event

_TAIL_BYTES = 16_000
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class ShellResult:
    failure: str | None
    """How it failed, in a few words; None if it passed."""
    output: str

    def tail(self, lines: int, characters: int) -> str:
        return "\n".join(self.output.splitlines()[-lines:])[-characters:]


@dataclass(frozen=True)
class Shell:
    settings: Settings
    children: Children
    redactor: Redactor
    timing: Timing

    async def run(self, line: str, directory: Path) -> ShellResult:
        loop = asyncio.get_running_loop()
        output = _Tail()
        reading, writing = os.pipe()
        pipe, _ = await loop.connect_read_pipe(lambda: output, os.fdopen(reading, "rb", 0))
        try:
            try:
                shell = shutil.which("bash") or "/bin/sh"
                child = await self.children.start(
                    (shell, "-c", line),
                    child_environment(self.settings),
                    directory,
                    stdin=DEVNULL,
                    stdout=writing,
                    stderr=STDOUT,
                )
            finally:
                os.close(writing)
            try:
                async with asyncio.timeout(self.timing.check):
                    status = await child.process.wait()
                failure = f"failed with status {status}" if status else None
            except TimeoutError:
                failure = f"did not finish in {duration(self.timing.check)}"
            finally:
                await child.stop()  # Including what it left running, which holds the pipe open.
            await wait_for_event(output.closed, 1)
        finally:
            pipe.close()
        text = self.redactor.clean(_COLOURS.sub("", output.kept.decode(errors="replace")))
        return ShellResult(failure, text[-_TAIL_BYTES // 2 :].strip())


class _Tail(asyncio.Protocol):
    def __init__(self) -> None:
        self.kept = b""
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.kept = (self.kept + data)[-_TAIL_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def undo_smart_punctuation(line: str) -> str:
    """Undo what a phone does to a command: curly quotes, and a long dash for two short ones."""
    straight = line.strip().translate(str.maketrans("“”„‘’\xa0", '"""\'\' '))
    return re.sub(r"(?<=\s)[—–](?=\w)", "--", straight)

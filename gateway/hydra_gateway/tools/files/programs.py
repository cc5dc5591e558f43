"""Running one of this package's programs, whose memory and faults then stay out of the daemon."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping
from contextlib import suppress


async def output_of(module: str, *arguments: str, environment: Mapping[str, str]) -> bytes:
    """What the program prints. It is killed if this is cancelled."""
    command = (sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments)
    child = await asyncio.create_subprocess_exec(
        *command, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    assert child.stdin
    assert child.stdout
    try:
        return await child.stdout.read()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        child.stdin.close()
        await child.wait()

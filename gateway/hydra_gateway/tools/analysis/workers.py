"""The processes that do the analysis.

Parsing holds the interpreter's lock, so in a thread it would stall every conversation. A process
also gives its memory back, and a parser that crashes on a strange file takes nothing with it.
"""

import asyncio
import logging
import pickle
import sys
from contextlib import AsyncExitStack
from subprocess import DEVNULL, PIPE
from typing import Any

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.on_demand import OnDemand
from hydra_gateway.base.processes import Child, Children, child_environment
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing

log = logging.getLogger(__name__)
_AT_ONCE = 2


class Workers:
    def __init__(self, settings: Settings, children: Children, timing: Timing) -> None:
        self._settings, self._children, self._timing = settings, children, timing
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._workers = [
            OnDemand(self._start, timing.analysis_idle, is_alive=_is_alive) for _ in range(_AT_ONCE)
        ]
        self._jobs: set[asyncio.Task[object]] = set()

    async def do(self, name: str, *arguments: object) -> Any:
        """Calls that method of `Jobs`. If the caller leaves, it goes on and fills the cache."""
        await self._room.acquire()
        job = asyncio.create_task(self._run(pickle.dumps((name, arguments))))
        self._jobs.add(job)
        job.add_done_callback(self._finished)
        if isinstance(outcome := await asyncio.shield(job), RuntimeError):
            log.error("%s", outcome)
            raise TurnError("The code analysis failed. `hydra-bot logs` has the details.")
        if isinstance(outcome, TurnError):
            raise outcome
        return outcome

    async def close(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await asyncio.gather(*(worker.close() for worker in self._workers))

    def _finished(self, job: asyncio.Task[object]) -> None:
        self._jobs.discard(job)
        self._room.release()

    async def _run(self, request: bytes) -> object:
        # The first is preferred, so that one process remembers the most and the other can end.
        worker = next(each for each in self._workers if not each.users)
        try:
            async with worker.lease() as child:
                try:
                    async with asyncio.timeout(self._timing.analysis):
                        return await _exchange(child, request)
                except BaseException:
                    worker.discard(child)
                    raise
        except TimeoutError:
            return TurnError(
                f"The code analysis did not finish in {duration(self._timing.analysis)}. "
                "Try again: what it has read is kept."
            )
        except (OSError, EOFError):
            return TurnError("The code analysis stopped unexpectedly. Try again.")

    async def _start(self, cleanup: AsyncExitStack) -> Child:
        # -P, and a folder of Hydra's own: no module is ever loaded from a project.
        command = (sys.executable, "-P", "-m", "hydra_gateway.tools.analysis.jobs")
        environment, home = child_environment(self._settings), self._settings.home
        child = await self._children.start(
            command, environment, home, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        cleanup.push_async_callback(child.stop)
        return child


def _is_alive(child: Child) -> bool:
    return child.process.returncode is None


async def _exchange(child: Child, request: bytes) -> object:
    jobs, answers = child.process.stdin, child.process.stdout
    assert jobs and answers
    jobs.write(request)
    await jobs.drain()
    return pickle.loads(await answers.readexactly(int.from_bytes(await answers.readexactly(8))))

"""One turn's commands in its session's sandbox, with git kept in step and hosts asked about."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.runner import Parked
from hydra_gateway.features.coding.sandbox.host_permissions import HostQuestions
from hydra_gateway.features.coding.sandbox.sandboxes import RunningSandbox, SessionSandbox
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages, shares_packages
from hydra_gateway.tools.sandbox.addresses import Destination
from hydra_gateway.tools.sandbox.policy import SandboxError
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.sandbox.shell import Shell, ShellResult

# A line that ends in `| tail` passes whatever became of its first command.
_GAVE_UP = re.compile(
    r"timed? ?out|ETIMEDOUT|proxy|(could not|couldn't|unable to|failed to) "
    r"(fetch|download|access|find a version)|no matching distribution|npm err",
    re.IGNORECASE,
)
# Shared packages are mounted, and a mount cannot be moved or removed.
_REMOVES_PACKAGES = re.compile(
    r"\b(rm|mv|rimraf) [^;&|\n]{0,500}\b(node_modules|venv)/?(?![\w./-])|git clean -\w*[xX]"
)
_MET_A_MOUNT = re.compile(
    r"^(?=.*(node_modules|venv)).*(resource busy|cross-device link)", re.IGNORECASE | re.MULTILINE
)


@frozen
class ConfinedResult:
    shell: ShellResult
    allowed: list[Destination]
    """Hosts that an owner allowed while it ran, perhaps too late for it."""
    refused: list[Destination]
    unanswered: list[Destination]
    """Hosts that it reached for, and seems to have done without, as a browser does."""
    git_failure: str | None
    """Why its commits could not be put on the session's branch."""
    met_a_mount: bool
    """It tried to move or remove shared packages, which are now the worktree's own."""


class ConfinedShell:
    def __init__(self, session: SessionSandbox, shell: Shell, progress: Progress) -> None:
        self._session, self._shell = session, shell
        self._progress, self._questions = progress, HostQuestions(session.place, progress)
        self._refreshed: RunningSandbox | None = None
        self._running = 0

    def __enter__(self) -> Self:
        self._session.questions = self._questions
        return self

    def __exit__(self, *_: object) -> None:
        self._session.questions = None
        self._questions.close()
        turn, running = self._progress.turn, self._session.process.current
        # Nobody comes back to such a session, and each night would leave one more server.
        if running and (turn.task_id or turn.route is Route.WORKFLOW):
            for job in running.sandbox.jobs():
                running.sandbox.stop_job(job.pid)

    def start_ahead(self) -> None:
        self._session.process.start_ahead()

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[RunningSandbox]:
        async with AsyncExitStack() as stack:
            try:
                running = await stack.enter_async_context(self._session.process.lease())
            except (SandboxError, OSError) as error:
                raise TurnError(
                    f"The sandbox did not start: {escape(str(error))}\nSee /sandbox."
                ) from None
            if running.withdrawn:
                self._progress.tell(running.withdrawn.pop())
            yield running

    async def run_to_end(self, line: str, seconds: float) -> ConfinedResult:
        """For a setup or a check: it is run again if what may have stopped it is gone."""
        while True:
            result = await self.run(line, seconds, self._session.place.project_directory)
            if not (result.shell.failure and (result.allowed or result.met_a_mount)):
                return result

    async def run(
        self, line: str, seconds: float, folder: Path | None = None, *, leave_jobs: bool = False
    ) -> ConfinedResult:
        """Raises Parked, having ended the command, if a host's question goes unanswered."""
        questions, earlier = self._questions, len(self._questions.outcomes)
        if shares_packages(place := self._session.place) and _REMOVES_PACKAGES.search(line):
            await own_packages(place)
        async with self.lease() as running:
            if running.git:
                with suppress(OSError):  # A command has spoilt it, and git will say so.
                    if self._refreshed is not running:
                        await running.git.refresh()
                        self._refreshed = running
                    await running.git.bring_in_changes()
            sandbox, git_failure = running.sandbox, None
            command = asyncio.create_task(
                self._shell.run(
                    line,
                    folder or sandbox.policy.directory,
                    seconds,
                    sandbox,
                    leave_jobs=leave_jobs,
                    is_waiting=lambda: questions.is_waiting,
                )
            )
            parked = asyncio.create_task(questions.parked.wait())
            self._running += 1
            try:
                await asyncio.wait((command, parked), return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._running -= 1
                command.cancel()
                parked.cancel()
                await asyncio.wait([command])
                if running.git:  # Also after /stop, since it may have committed by then.
                    with suppress(OSError, SandboxError):
                        git_failure = await running.git.bring_out_commits()
                        await _ignore_virtual_environments(sandbox)
        unanswered = []
        if not self._running and not command.cancelled() and not _gave_up(command.result()):
            unanswered = sorted(questions.awaited, key=str)
            questions.awaited.clear()
        await questions.settled()
        if questions.parked.is_set():
            raise Parked
        outcomes = dict(questions.outcomes[earlier:])
        allowed = [host for host, is_allowed in outcomes.items() if is_allowed]
        refused = [host for host in outcomes if host not in allowed]
        result = command.result()
        if met_a_mount := shares_packages(place) and bool(_MET_A_MOUNT.search(result.output)):
            await own_packages(place)
        return ConfinedResult(result, allowed, refused, unanswered, git_failure, met_a_mount)


async def _ignore_virtual_environments(sandbox: Sandbox) -> None:
    """As Python does from 3.13 on, or thousands of files would be in the diff."""
    for marker in sandbox.policy.directory.glob("*env*/pyvenv.cfg"):
        if not os.path.lexists(ignore := marker.with_name(".gitignore")):
            await sandbox.write(ignore, b"*\n")


def _gave_up(result: ShellResult) -> bool:
    """Whether it may have ended for want of a connection."""
    return bool(result.failure or _GAVE_UP.search(result.tail(20, 3000)))

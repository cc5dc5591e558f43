"""Each agent's process: started when needed or just before, kept warm, and stopped when idle."""

import asyncio
import importlib
import logging
import secrets
from collections import deque
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from subprocess import PIPE
from typing import TYPE_CHECKING

from hydra_gateway.base.identity import Role
from hydra_gateway.base.on_demand import OnDemand
from hydra_gateway.base.processes import Children, child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.terminal_codes import without_colours
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.agents.events import AgentError, AgentUnavailable
from hydra_gateway.tools.agents.presets import (
    OPENCODE,
    Preset,
    find_program,
    presets,
    program_problem,
)

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

log = logging.getLogger(__name__)

_LONGEST_LINE = 64 * 2**20
_PORT_TAKEN = "ServeError"
"""What OpenCode prints if another program takes its port in the second before it listens."""


class Agent:
    def __init__(
        self, preset: Preset, settings: Settings, children: Children, password: str, timing: Timing
    ) -> None:
        self.preset, self._password = preset, password
        self._settings, self._children, self._timing = settings, children, timing
        self.ready_until = 0.0
        """Until then an idle process is replaced, which frees its memory and rereads its login."""
        self._process: OnDemand[Connection] = OnDemand(
            self._start_or_explain,
            timing.agent_idle,
            is_alive=lambda connection: connection.is_reusable,
            unclaimed=timing.agent_unclaimed,
            is_expected=lambda: timing.now() < self.ready_until,
        )

    @property
    def name(self) -> str:
        return self.preset.label

    @property
    def running(self) -> bool:
        return self._process.running

    def problem(self) -> str | None:
        settings = self._settings
        return settings.problem_with(Part.CODING) or program_problem(self.preset, settings)

    def lease(self) -> AbstractAsyncContextManager["Connection"]:
        if not self.running and (problem := self.problem()):
            raise AgentUnavailable(problem)
        return self._process.lease()

    def start_ahead(self) -> None:
        if not self.running and not self.problem():
            self._process.start_ahead()

    async def close(self) -> None:
        await self._process.close()

    async def _start_or_explain(self, cleanup: AsyncExitStack, tries: int = 3) -> "Connection":
        stderr_lines: deque[str] = deque(maxlen=5)
        attempt = await cleanup.enter_async_context(AsyncExitStack())
        try:
            connection = await self._start(attempt, stderr_lines)
            if connection.http_api and not self._process.users:
                # OpenCode reads its providers for its first session, whichever that is.
                with suppress(AgentError):
                    async with connection.temporary_session(empty_folder(self._settings)):
                        pass
        except Exception as error:
            said = " ".join(stderr_lines)[-400:] or str(error)
            is_bug = not isinstance(error, AgentError)
            log.warning("%s failed: %s", self.name, said, exc_info=is_bug)
            if _PORT_TAKEN in said and tries > 1:
                await attempt.aclose()
                return await self._start_or_explain(cleanup, tries - 1)
            raise AgentUnavailable(f"{self.name} did not start: {said}") from None
        return connection

    async def _start(self, cleanup: AsyncExitStack, stderr_lines: deque[str]) -> "Connection":
        from hydra_gateway.tools.agents import opencode
        from hydra_gateway.tools.agents.shell_guard import ShellGuard
        from hydra_gateway.tools.agents.tool_server import ToolServer

        settings = self._settings
        guard = ShellGuard(settings.home / "run" / "shell" / self.preset.name)
        guard.install()
        tools = ToolServer(self._password)
        passed = child_environment(settings)
        # Any command may turn out to be a wrapper around OpenCode, so all get its settings.
        environment = passed | opencode.environment(
            passed, guard.shell, self._password, await tools.start(cleanup)
        )
        environment |= guard.variables(passed)
        arguments = self.preset.command[1:]
        if self.preset.label == OPENCODE:
            arguments = opencode.arguments(settings.opencode_port)
        child = await self._children.start(
            (str(find_program(self.preset, settings)), *arguments),
            environment,
            empty_folder(settings),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=_LONGEST_LINE,
        )
        assert child.process.stderr
        listening = asyncio.create_task(_drain(child.process.stderr, stderr_lines))
        cleanup.callback(listening.cancel)
        cleanup.push_async_callback(child.stop)
        # The import and the agent's own start each take a second or more, so they overlap.
        await asyncio.to_thread(importlib.import_module, "hydra_gateway.tools.agents.connection")
        from hydra_gateway.tools.agents.connection import Connection
        from hydra_gateway.tools.agents.mcp_server import McpServer

        mcp = McpServer()
        await mcp.start()
        cleanup.callback(mcp.close)
        connection = Connection(self.preset, child, guard, tools, mcp, self._password, self._timing)
        cleanup.push_async_callback(connection.close)
        await connection.initialize()
        log.info("%s is running as process %d", connection.name, child.process.pid)
        return connection


class Agents:
    def __init__(
        self, settings: Settings, children: Children, redactor: Redactor, timing: Timing
    ) -> None:
        # A streamed text is held back where it could be the start of a secret, so few should.
        password = "^" + secrets.token_urlsafe(24)
        redactor.add(password)
        self._all = {
            p.name: Agent(p, settings, children, password, timing) for p in presets(settings)
        }
        self.default = next(iter(self._all.values()))

    def named(self, name: str | None) -> Agent:
        return self._all.get(name or "", self.default)

    def known(self) -> list[Agent]:
        return list(self._all.values())

    def offered_to(self, role: Role) -> list[Agent]:
        return [each for each in self.known() if each.preset.serves(role) and not each.problem()]

    async def close(self) -> None:
        await asyncio.gather(*(agent.close() for agent in self.known()))


def empty_folder(settings: Settings) -> Path:
    """A working folder with nothing in it to read or to load."""
    folder = settings.home / "run" / "empty"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


async def _drain(stream: asyncio.StreamReader, last_lines: deque[str]) -> None:
    with suppress(ValueError):
        async for raw in stream:
            if line := without_colours(raw.decode(errors="replace")).strip():
                log.debug("agent: %s", line[:1000])
                last_lines.append(line)

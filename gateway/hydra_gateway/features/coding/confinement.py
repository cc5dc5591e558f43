"""Putting an agent's work in a folder under the session's sandbox, where that can be done."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.confined_shell import ConfinedShell
from hydra_gateway.features.coding.plugin_guard import PluginGuard
from hydra_gateway.features.coding.sandbox_tools import TOOLS, SandboxTools
from hydra_gateway.features.coding.sandboxes import Sandboxes
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.agents.events import ToolRequest
from hydra_gateway.tools.sandbox.shell import Shell

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

Step = Callable[[], Awaitable[None]]


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Confinement:
    sandboxes: Sandboxes
    shell: Shell
    timing: Timing

    @asynccontextmanager
    async def tools(
        self,
        connection: "Connection",
        place: Workplace,
        progress: Progress,
        decide: Callable[[ToolRequest], Awaitable[bool]],
        before_call: Step = _nothing,
        before_change: Step = _nothing,
    ) -> AsyncIterator[SandboxTools | None]:
        """Enter it before opening the agent's session. None if the agent keeps its own tools."""
        number = place.session.id
        is_wanted = bool(connection.http_api) and await self.sandboxes.covers(place)
        if not is_wanted:
            await self.sandboxes.end(number)
        guard = PluginGuard(place.worktree, partial(self.sandboxes.paused, number), self.timing)
        async with guard.guarding():
            if await connection.use_tools(place.directory, TOOLS if is_wanted else {}):
                with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
                    confined.start_ahead()
                    yield SandboxTools(
                        place, confined, self.shell, guard, decide, before_call, before_change
                    )
                return
        await self.sandboxes.end(number)  # Its jobs could swap links under the agent's own tools.
        yield None

"""Putting an agent's work in a folder under the session's sandbox, where that can be done."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.confined_shell import ConfinedShell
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
        number, worktree = place.session.id, place.worktree
        is_wanted = bool(connection.http_api) and await self.sandboxes.covers(place)
        with ExitStack() as until_first_call:
            # An agent loads plugins from a folder as a prompt begins, so no job may put any there.
            if is_wanted and worktree and self.sandboxes.running(number):
                until_first_call.enter_context(self.sandboxes.paused(number))
            elif not is_wanted:
                await self.sandboxes.end(number)
            if worktree and worktree.shows_agent_config:
                await asyncio.to_thread(worktree.snapshot)

            async def resume() -> None:
                until_first_call.close()
                await before_call()

            if await connection.use_tools(place.directory, TOOLS if is_wanted else {}):
                with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
                    confined.start_ahead()
                    yield SandboxTools(place, confined, self.shell, decide, resume, before_change)
            else:
                until_first_call.close()
                await self.sandboxes.end(number)  # Its jobs could swap links under those tools.
                yield None

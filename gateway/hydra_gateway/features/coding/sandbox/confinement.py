"""Putting an agent's work in a folder under the session's sandbox, where that can be done."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandbox.plugin_guard import PluginGuard
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages
from hydra_gateway.features.coding.sandbox.tools import TOOLS, SandboxTools
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.after_edit import AfterEdit
from hydra_gateway.tools.agents.events import ToolRequest
from hydra_gateway.tools.agents.folder_setup import NO_SETUP, FolderSetup
from hydra_gateway.tools.agents.project_config import ProjectConfig
from hydra_gateway.tools.sandbox.shell import Shell

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

Step = Callable[[], Awaitable[None]]


async def _nothing() -> None:
    pass


@frozen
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
        additions: FolderSetup = NO_SETUP,
    ) -> AsyncIterator[SandboxTools | None]:
        """Enter it before opening the agent's session. None if the agent keeps its own tools."""
        number = place.session.id
        is_wanted = connection.can_be_confined and await self.sandboxes.covers(place)
        if not is_wanted:
            await self.sandboxes.end(number)
        if additions.plugins or any(each.command for each in additions.servers.values()):
            await own_packages(place)  # They run outside, and may be among them.
        setup = replace(additions, tools=TOOLS) if is_wanted else replace(additions, sub_agents={})
        guard = PluginGuard(place.worktree, partial(self.sandboxes.paused, number), self.timing)
        async with AsyncExitStack() as folder:
            async with guard.guarding():
                if await folder.enter_async_context(connection.working_in(place.directory, setup)):
                    is_off = ProjectConfig.of(place.project).has_turned_off
                    after_edit = AfterEdit(not is_off("formatter"), not is_off("lsp"))
                    folder.push_async_callback(after_edit.stop_servers)
                    steps = (decide, before_call, before_change)
                    with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
                        confined.start_ahead()
                        yield SandboxTools(place, confined, self.shell, guard, *steps, after_edit)
                    return
            await self.sandboxes.end(number)  # Its jobs could swap links under the agent's tools.
            await own_packages(place)
            yield None

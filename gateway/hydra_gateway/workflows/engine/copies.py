"""Throwaway copies of a tree, for roles that only read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra_gateway.tools.agents.connection import Connection
from hydra_gateway.tools.workspace.copies import discard_copy, export_tree, new_copy_folder
from hydra_gateway.workflows.engine.workspace import RunWorkspace


@dataclass
class _Copy:
    folder: Path
    connection: Connection
    audience: str
    tree: str | None = None
    readers: int = 0


class Copies:
    """A pool of copies, since each new folder costs OpenCode a second and much memory."""

    def __init__(self, workspace: RunWorkspace) -> None:
        self._workspace = workspace
        self._copies: list[_Copy] = []
        self._filling = asyncio.Lock()

    @asynccontextmanager
    async def lend(self, tree: str, connection: Connection, audience: str) -> AsyncIterator[Path]:
        """Lend a copy of a tree.

        An agent keeps MCP servers by folder, so one is shared only within an `audience`.
        """
        async with self._filling:
            copy = await self._ready(tree, connection, audience)
            copy.readers += 1
        try:
            yield copy.folder
        finally:
            copy.readers -= 1
            if not connection.asks_before_every_change:  # It may have written there.
                copy.tree = None

    async def close(self) -> None:
        for copy in self._copies:
            await copy.connection.leave(copy.folder)
            discard_copy(copy.folder)

    async def _ready(self, tree: str, connection: Connection, audience: str) -> _Copy:
        ours = [c for c in self._copies if c.connection is connection and c.audience == audience]
        if connection.asks_before_every_change:
            for copy in ours:
                if copy.tree == tree:
                    return copy
        if not (idle := next((each for each in ours if not each.readers), None)):
            idle = _Copy(new_copy_folder(self._workspace.uses.settings.home), connection, audience)
            self._copies.append(idle)
        idle.tree = None
        git = await self._workspace.git() if tree else None
        await asyncio.to_thread(export_tree, git, tree, idle.folder)
        idle.tree = tree
        return idle

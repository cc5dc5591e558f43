"""Removing a finished session with all that belongs to it."""

import asyncio
from dataclasses import replace
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import run_to_end
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.rules import PermissionRules, rules_home
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import cleanup
from hydra_gateway.tools.workspace.copies import discard_copy, new_copy_folder


@frozen
class SessionRemoval:
    sessions: Sessions
    sandboxes: Sandboxes
    rules: PermissionRules
    home: Path

    async def remove(self, place: Workplace) -> None:
        """Its sandbox, worktree, branch and own grants. Call while holding the workplace."""
        await run_to_end(self._remove(place))

    async def _remove(self, place: Workplace) -> None:
        await self.sandboxes.end(place.session.id)
        waste = new_copy_folder(self.home)
        try:
            await asyncio.to_thread(cleanup.remove, place.in_git(), waste)
        finally:
            discard_copy(waste)
        self.rules.clear(rules_home(replace(place.session, trusted=False)))
        self.sessions.change(place.session, removed=True)

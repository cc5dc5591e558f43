"""Running the project's check on a worktree, and putting its result in words."""

import asyncio
from dataclasses import dataclass

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.projects import suggested_check
from hydra_gateway.tools.workspace.shell import Shell
from hydra_gateway.tools.workspace.worktree import Snapshot


@dataclass(frozen=True)
class CheckRunner:
    shell: Shell
    sessions: Sessions
    checkpoints: Checkpoints

    async def after_turn(self, place: Workplace, now: Snapshot | None, progress: Progress) -> Reply:
        """Run the project's check, or offer it if anyone but an owner has written its code."""
        is_owner = progress.turn.role is Role.OWNER
        if not (line := place.project.check):
            guess = suggested_check(place.project.path) if is_owner else None
            buttons = (Button(f"Check with {guess}", f"/check {guess}"),) if guess else ()
            return Reply("Not checked: no /check is set.", buttons)
        if not is_owner or not place.session.trusted:
            text = (
                f"Not checked: {code(line)} would run untrusted code, so it needs an owner's tap."
            )
            return Reply(text, (place.button("Run check", "verify", now),))
        return await self.run(place, now, progress)

    async def run(self, place: Workplace, now: Snapshot | None, progress: Progress) -> Reply:
        line = place.project.check
        progress.status(f"Running {code(shorten(line, 60))}…")
        outcome = await self.shell.run(line, place.directory)
        tidied = await self._revert_check_writes(place, now, progress.turn.id) if now else ""
        failure = f"`{line}` {outcome.failure}:\n{outcome.output}" if outcome.failure else ""
        place.session = self.sessions.change(place.session, failure=failure)
        if not outcome.failure:
            last = escape(shorten(outcome.tail(1, 1000).strip("= "), 120))
            return Reply(f"✅ Hydra ran {code(line)}: passed. {last}{tidied}".strip())
        output = f"\n{block(outcome.tail(20, 1500))}" if outcome.output else ""
        text = f"❌ Hydra ran {code(line)}: {outcome.failure}.{tidied}{output}"
        return Reply(text, (place.button("Fix it", "repair"),))

    async def _revert_check_writes(self, place: Workplace, checked: Snapshot, turn_id: int) -> str:
        """Revert what the check itself wrote, which would otherwise pass for checked work."""
        worktree = place.in_git()
        if (left := await asyncio.to_thread(worktree.snapshot)).tree == checked.tree:
            return ""
        await self.checkpoints.keep(place, left, f"check-{turn_id}")
        await asyncio.to_thread(worktree.restore, checked)
        changed = await asyncio.to_thread(
            diffs.changes, worktree.checkout(), checked.tree, left.tree
        )
        return f"\nWhat the check itself wrote ({diffs.totals(changed)}) was put back."

"""The card that ends a turn which changed files. It says what Hydra saw, not what it was told."""

import asyncio
from dataclasses import dataclass

from hydra_channels.protocol import Button
from hydra_channels.quoting import escape
from hydra_gateway.agents.events import Mode
from hydra_gateway.coding.checking import Checking
from hydra_gateway.coding.checkpoints import Checkpoints
from hydra_gateway.coding.workplaces import Workplace
from hydra_gateway.delivery.post import Reply
from hydra_gateway.turns.progress import Progress
from hydra_gateway.workspace import diffs

EDITED = "edited"
"""The detail that marks a turn which edited a folder that has no git to tell by."""


@dataclass(frozen=True)
class Results:
    checkpoints: Checkpoints
    checking: Checking

    async def card(self, place: Workplace, mode: Mode, progress: Progress) -> Reply | None:
        shell = (Button("Ask for shell", "/shell"),) if mode is Mode.EDIT else ()
        price = escape(progress.price or "Cost unknown") + "."
        checkpoint = self.checkpoints.of_turn(place, progress.turn.id)
        if checkpoint and (worktree := place.worktree):
            now = await asyncio.to_thread(worktree.snapshot)
            if now.tree != checkpoint.before.tree:
                trees = (checkpoint.before.tree, now.tree)
                changed = await asyncio.to_thread(diffs.changes, worktree.checkout(), *trees)
                check = await self.checking.after_turn(place, now, progress)
                return Reply(
                    f"Done. {diffs.totals(changed)}. {price}\n{check.text}",
                    (*check.buttons, *_actions(place, checkpoint.id), *shell),
                )
        elif progress.turn.details.get(EDITED) and place.project.check:
            check = await self.checking.after_turn(place, None, progress)
            return Reply(f"Done. {price}\n{check.text}", check.buttons)
        return (
            Reply("Done, with no file changed. The agent had no shell.", shell) if shell else None
        )


def publish_button(place: Workplace) -> Button:
    session = place.session
    return Button(f"Push to #{session.pull}" if session.pull else "Open PR", f"/pr {session.id}")


def _actions(place: Workplace, checkpoint_id: int) -> tuple[Button, ...]:
    number = place.session.id
    undo = Button("Undo", f"/rollback {number} {checkpoint_id}")
    return Button("Diff", f"/diff {number}"), undo, publish_button(place)

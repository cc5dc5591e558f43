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
from hydra_gateway.workspace.worktree import Snapshot, Worktree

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
            if not place.project.check:
                progress.finish_text()
            now, changed = await asyncio.to_thread(_since, worktree, checkpoint.before.tree)
            if changed:
                self.checkpoints.finish(checkpoint, now.tree)
                check = await self.checking.after_turn(place, now, progress)
                return Reply(
                    f"Done. {diffs.totals(changed)}. {price}\n{check.text}",
                    (*check.buttons, *_actions(place, checkpoint.id, now), *shell),
                )
        elif progress.turn.details.get(EDITED) and place.project.check:
            check = await self.checking.after_turn(place, None, progress)
            return Reply(f"Done. {price}\n{check.text}", check.buttons)
        return (
            Reply("Done, with no file changed. The agent had no shell.", shell) if shell else None
        )


def publish_button(place: Workplace, seen: Snapshot) -> Button:
    label = f"Push to #{place.session.pull}" if place.session.pull else "Open PR"
    return place.button(label, "pr", seen)


def _actions(place: Workplace, checkpoint_id: int, now: Snapshot) -> tuple[Button, ...]:
    undo = Button("Undo", f"/rollback {place.session.id} {checkpoint_id}")
    return place.button("Diff", "diff"), undo, publish_button(place, now)


def _since(worktree: Worktree, before: str) -> tuple[Snapshot, list[diffs.FileChange]]:
    with worktree.git() as git:
        now = worktree.snapshot()
        return now, diffs.changes(git, before, now.tree) if now.tree != before else []

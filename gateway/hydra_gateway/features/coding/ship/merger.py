"""Merging a session's change into the branch that the user has checked out."""

import asyncio
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import run_to_end
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.session_bases import not_yet_pulled
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.coding.ship.shipper import Shipment, Shipper
from hydra_gateway.tools.workspace import diffs, merges, trees
from hydra_gateway.tools.workspace.state_files import read_state, write_state


class Conflicts(NamedTuple):
    """They are in the worktree now, for the agent to resolve."""

    target: str
    files: list[str]


@frozen
class Merger:
    shipper: Shipper
    checkpoints: Checkpoints
    sessions: Sessions

    async def merge(
        self, place: Workplace, progress: Progress, seen: int | None = None
    ) -> str | Conflicts:
        worktree, shipper = place.in_git(), self.shipper
        git = worktree.checkout()
        target, head = await asyncio.to_thread(lambda: (git.branch(), git.commit_of("HEAD")))
        if not target or not head:
            return "Your checkout is not on a branch. Check one out, then /merge again."
        shipment = await shipper.begin(place, progress, "Merge", "Nothing was merged.")
        await shipper.confirm_shown(shipment, seen)
        await self._settle_earlier_merge(shipment, target, head)
        await self._settle_base(shipment, target, head)
        if not shipment.change.files and shipment.onto:
            return f"{place.label}: no changes."
        if conflicts := await asyncio.to_thread(_conflicts, shipment, head):
            text = f"Nothing was merged: {merges.named(conflicts)} conflict with {code(target)}."
            options = (Option("yes", "Have the agent resolve"), Option(NO, "Leave it"))
            await progress.confirm(Question("conflict", text, options), "Left as it is.")
            return Conflicts(target, await run_to_end(self._bring_in(shipment, target, head)))
        pushed = place.session.pushed
        if pushed and not await asyncio.to_thread(git.contains, shipment.change.now.head, pushed):
            pushed = None
        message = await shipper.run_hooks(shipment, pushed)
        squash = await self._may_hide_a_secret(shipment, [head, *filter(None, [pushed])])
        tip = await shipper.commit(shipment, message, pushed, squash=squash)
        if shipment.onto:
            place.session = self.sessions.change(place.session, base_branch=target)
        into_checkout = partial(merges.merge_into_checkout, worktree, tip, target)
        if not await shipper.signed(shipment, into_checkout):
            return f"{code(target)} has all of this work already."
        write_state(_last_merged(place), tip)
        return shipment.answer(f"Merged {code(worktree.branch)} into {code(target)}.")

    async def _may_hide_a_secret(self, shipment: Shipment, known: list[str]) -> bool:
        """Whether the agent's commits may hold a key, which would outlive its removal in them."""
        change = shipment.change
        if change.now.commits == [change.base]:
            return False
        own = (*change.now.commits, "--not", change.base, *known)
        try:
            return await self.shipper.secrets_in_commits(shipment.place, *own) != []
        except TurnError:
            return True

    async def _settle_earlier_merge(self, shipment: Shipment, target: str, head: str) -> None:
        """Ask before bringing back what the user has amended or reset away since the last merge."""
        place, change = shipment.place, shipment.change
        git, merged = place.in_git().checkout(), read_state(_last_merged(place), change.base)

        def new_since() -> list[diffs.FileChange]:
            is_in_change = git.contains(change.now.head, merged) and git.contains(
                merged, change.base
            )
            is_gone = is_in_change and not git.contains(head, merged)
            return diffs.changes(git, merged, change.now.tree) if is_gone else []

        if merged == change.base or target != place.session.base_branch:
            return
        if not (files := await asyncio.to_thread(new_since)):
            return
        text = (
            f"What was merged earlier has since been amended or reset away on {code(target)}. "
            f"New since that merge: {diffs.totals(files)}\n{diffs.listing(files)}"
        )
        options = (
            Option("new", "Only what is new"),
            Option("all", "All of it again"),
            Option(NO, "Cancel"),
        )
        question = Question("merged", text, options, change.key)
        if (await shipment.progress.confirm(question, shipment.refusal)).answer == "new":
            place.session = self.sessions.change(place.session, base=merged)
            shipment.change = await place.change_for_card(change.now)

    async def _settle_base(self, shipment: Shipment, target: str, head: str) -> None:
        place = shipment.place
        if await asyncio.to_thread(place.in_git().checkout().contains, head, shipment.change.base):
            if target != place.session.base_branch:
                text = f"Your checkout is on {code(target)}, which is not where this work began."
                await shipment.confirm("merge", text, "Merge into it", target)
        elif new := await asyncio.to_thread(_unpulled, shipment, target):
            shipment.notes.append(
                f"The merge also brought {counted(new, 'commit')} that you had not pulled."
            )
        elif target == place.session.base_branch:
            shipment.onto = head  # What the user has amended or reset away must not come back.
        else:
            there, can_move = f"your checkout, on {code(target)},", not place.session.pull
            await self.shipper.settle_base(shipment, there, [head], can_move=can_move)
            shipment.onto = shipment.onto and head

    async def _bring_in(self, shipment: Shipment, target: str, head: str) -> list[str]:
        place, worktree = shipment.place, shipment.place.in_git()
        if shipment.onto:
            base = shipment.change.base
            files = await asyncio.to_thread(merges.move_worktree, worktree, base, head)
            place.session = self.sessions.change(place.session, base_branch=target)
            self.shipper.restart_from(place, head)
            return files
        async with self.checkpoints.recording(place, shipment.progress.turn.id) as before_change:
            await before_change()
        message = self.shipper.message(place)
        return await asyncio.to_thread(merges.merge_into_worktree, worktree, head, message)


def _last_merged(place: Workplace) -> Path:
    return place.in_git().state / "merged"


def _unpulled(shipment: Shipment, target: str) -> int:
    if target != shipment.place.session.base_branch:
        return 0
    return not_yet_pulled(shipment.place.in_git().checkout(), target, shipment.change.base)


def _conflicts(shipment: Shipment, head: str) -> list[str]:
    git, change = shipment.place.in_git().checkout(), shipment.change
    common = not shipment.onto and git.maybe("merge-base", head, change.base, *change.now.commits)
    return trees.applied(git, common or change.base, change.now.tree, head)[1]

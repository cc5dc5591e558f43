"""Bringing newer work into a session: its base branch, or the checkout's uncommitted files."""

import asyncio
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import Timing, run_to_end
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.session_bases import SessionBases, Upstream, remember
from hydra_gateway.features.coding.projects.checkout_files import tree_with, uncommitted_files
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.sessions.change import SessionChange
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import lfs, merges, trees
from hydra_gateway.tools.workspace.git import Git, readable
from hydra_gateway.tools.workspace.state_files import write_state


class Update(NamedTuple):
    text: str
    conflicts: tuple[str, ...] = ()
    """The files that now have conflict markers, which the user wants the agent to resolve."""


@frozen
class SessionUpdates:
    bases: SessionBases
    origins: Origins
    sessions: Sessions
    checkpoints: Checkpoints
    timing: Timing

    async def sync(self, place: Workplace, progress: Progress) -> Update:
        worktree = place.in_git()
        git, branch = worktree.checkout(), await self._base_branch(place, progress)
        progress.status(f"Fetching {code(branch)}…")
        upstream = await self.bases.upstream(place.project, branch, self.timing.fetch)
        change = await asyncio.to_thread(place.change)
        await asyncio.to_thread(merges.refuse_unfit, worktree, change.now)
        is_pushed = bool(place.session.pushed)
        name, tip = await asyncio.to_thread(_newest, git, branch, upstream, change, is_pushed)
        follows = await asyncio.to_thread(git.contains, tip, change.base)
        new = int(
            await asyncio.to_thread(git, "rev-list", "--count", tip, "--not", *change.now.commits)
        )
        if not new:
            return Update(
                f"This session has all of {code(name)} already. {upstream.problem}".strip()
            )
        # Moving needs no merge commit, and leaves behind what has been amended away.
        moves = not is_pushed and (change.now.commits == [change.base] or not follows)
        if conflicts := await asyncio.to_thread(_conflicts, git, change, tip, moves):
            await _offer_to_agent(progress, conflicts, code(name), tip)

        async def bring_in() -> list[str]:
            if tip == upstream.commit:
                await asyncio.to_thread(remember, git, upstream)
            self.checkpoints.forget(place)
            if moves:
                left = await asyncio.to_thread(merges.move_worktree, worktree, change.base, tip)
            else:
                title = place.session.title
                left = await asyncio.to_thread(merges.merge_into_worktree, worktree, tip, title)
            if moves or (follows and not left):
                place.session = self.sessions.change(place.session, base=tip)
            news = f"The newest commits of {name} have come in. Dependencies may have changed."
            self.sessions.tell_agent(place.session, news)
            return left

        progress.begin()
        left = await run_to_end(bring_in())
        text = f"Brought in {counted(new, 'commit')} from {code(name)}. {upstream.problem}".strip()
        if not left:
            after = await place.change_for_card()
            text += f"\nThe session's change: {after.totals if after.files else 'none'}."
        return Update(text, tuple(left))

    async def copy_uncommitted(self, place: Workplace, progress: Progress) -> Update:
        worktree = place.in_git()
        git = worktree.checkout()
        if not (names := await asyncio.to_thread(uncommitted_files, git)):
            raise TurnError("Your checkout has no uncommitted work.")
        head, now = await asyncio.to_thread(lambda: (git("rev-parse", "HEAD"), worktree.snapshot()))
        theirs = await asyncio.to_thread(tree_with, lfs.with_lfs(git), head, names)
        tree, conflicts = await asyncio.to_thread(trees.applied, git, head, theirs, now.tree)
        if tree == now.tree:
            raise TurnError("This session has your uncommitted work already.")
        if conflicts:
            await _offer_to_agent(progress, conflicts, "your uncommitted work", theirs)
            write_state(worktree.state / "conflicts", {now.head: conflicts})
        progress.begin()
        async with self.checkpoints.recording(place, progress.turn.id) as before_change:
            await before_change()
        await run_to_end(asyncio.to_thread(worktree.restore, now._replace(tree=tree)))
        if checkpoint := self.checkpoints.of_turn(place.session.id, progress.turn.id):
            self.checkpoints.finish(checkpoint, tree)
        listed = ", ".join(map(readable, names[:50]))
        self.sessions.tell_agent(
            place.session, f"The user's uncommitted work is here now: {listed}"
        )
        text = (
            f"Copied {merges.named(names)}. That is now part of this session's change, and ships "
            "with it. /undo takes it out again."
        )
        return Update(text, tuple(conflicts))

    async def _base_branch(self, place: Workplace, progress: Progress) -> str:
        session = place.session
        if await self.origins.has_one(place.project):
            forge = (await self.origins.of(place.project, progress)).forge
            if forge and session.pull:
                return (await forge.pull(session.pull)).base_branch
        if not session.base_branch:
            raise TurnError(
                "This session did not start from a branch, so there is nothing to sync with."
            )
        return session.base_branch


def _newest(
    git: Git, branch: str, upstream: Upstream, change: SessionChange, is_pushed: bool
) -> tuple[str, str]:
    """The name and tip of the user's branch or its upstream, whichever the work stands on.

    Work that has been pushed takes only the upstream, so that no unpushed commit gets under it.
    """
    local, theirs = git.commit_of(f"refs/heads/{branch}"), upstream.commit
    if local and theirs and not is_pushed and not git.contains(theirs, local):
        is_ahead = git.contains(local, theirs)
        theirs = None if is_ahead or not git.contains(theirs, change.base) else theirs
    if theirs:
        return upstream.name, theirs
    if not local:
        raise TurnError(f"There is no branch {code(branch)} any more, here or on `origin`.")
    return branch, local


def _conflicts(git: Git, change: SessionChange, tip: str, moves: bool) -> list[str]:
    common = not moves and git.maybe("merge-base", tip, *change.now.commits)
    return trees.applied(git, common or change.base, change.now.tree, tip)[1]


async def _offer_to_agent(progress: Progress, files: list[str], source: str, subject: str) -> None:
    text = f"Nothing has changed yet: this work conflicts with {source} in {merges.named(files)}."
    options = (Option("yes", "Have the agent resolve"), Option(NO, "Leave it"))
    await progress.confirm(Question("conflict", text, options, subject), "Left as it is.")

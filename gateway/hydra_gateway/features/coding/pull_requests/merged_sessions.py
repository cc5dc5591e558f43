"""Merging a pull request on its forge, and clearing its session away afterwards."""

import asyncio
from collections.abc import Callable
from dataclasses import field

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.session_removal import SessionRemoval
from hydra_gateway.features.coding.pull_requests.follow_ups import open_pull
from hydra_gateway.features.coding.pull_requests.standing import Standing
from hydra_gateway.features.coding.pull_requests.watches import PullWatches, Seen, Watch
from hydra_gateway.features.coding.sessions.change import tree_number
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.forges.protocol import Pull
from hydra_gateway.tools.workspace import cleanup


@frozen
class MergedSessions:
    database: Database
    watches: PullWatches
    workplaces: Workplaces
    removal: SessionRemoval
    timing: Timing
    has_a_run: Callable[[int], bool]
    """Whether a workflow still needs the session with that id."""
    _finishing: set[int] = field(default_factory=set)

    async def merge(self, watch: Watch, progress: Progress, shown: int | None) -> Reply:
        """Merge the commit that a card has shown. It asks first unless all is well with it."""
        forge, pull = watch.forge, await open_pull(watch)
        if shown not in (None, tree_number(pull.head_commit)):
            self.watches.hurry(watch)
            raise TurnError(
                f"Nothing was merged: #{pull.number} has had new commits since that card. "
                "`/pr status` shows where it stands."
            )
        standing = await Standing.of(watch, pull, self.timing.now())
        if pull.draft or pull.conflicts:
            raise TurnError(f"Nothing was merged. {standing.summary()}")
        method, now = await forge.merge_method(pull.base_branch), Seen(**standing.facts)
        place = watch.session and self.workplaces.of(watch.session)
        is_behind = bool(place and await asyncio.to_thread(_has_unpushed_work, place))
        if not (shown and now.may_merge and now.approvers) or is_behind:
            left = " There is work here that is not pushed, and would be left out." * is_behind
            text = f"{standing.summary()}{left}\nMerge it into {code(pull.base_branch)} ({method})?"
            options = (Option("yes", "Merge it"), Option(NO, "Cancel"))
            question = Question("merge", text, options, f"{pull.head_commit} {text}")
            await progress.confirm(question, "Nothing was merged.")
        self._finishing.add(watch.id)  # Or the watcher, seeing it merged, would say so too.
        try:
            return await self._merge(watch, pull, method)
        finally:
            self._finishing.discard(watch.id)

    async def _merge(self, watch: Watch, pull: Pull, method: str) -> Reply:
        try:
            await watch.forge.merge(pull.number, pull.head_commit, method)
        except TurnError as error:  # The answer may have been lost on its way.
            if not (await watch.forge.pull(pull.number)).merged:
                raise TurnError(f"Nothing was merged. {error}") from None
        name = f"#{pull.number} ({pull.head_commit[:7]})"
        news = f"Merged {name} into {code(pull.base_branch)} ({method})."
        watch = self.watches.change(watch, ended="merged", mending=None)
        return await self._clear_away(watch, news) or Reply(news)

    async def finish(self, watch: Watch) -> None:
        """For a pull request that has ended. A session that is at work is waited for."""
        if not watch.open or watch.id in self._finishing:
            return
        if watch.seen.ended == "closed":
            with self.database.transaction():
                self.watches.close(watch)
                kept = " Its worktree is kept." * bool(watch.session)
                self.watches.tell(watch, f"#{watch.number} was closed without a merge.{kept}")
        elif card := await self._clear_away(watch, f"#{watch.number} is merged."):
            self.watches.tell(watch, card, notify=False)

    async def _clear_away(self, watch: Watch, news: str) -> Reply | None:
        """Returns the news with what became of the session, or None if that has to wait."""
        card = Reply(news)
        if (session := watch.session) and session.pull == watch.number:
            is_busy = self.workplaces.is_in_use(session) or self.workplaces.is_held(session)
            if is_busy or self.has_a_run(session.id):
                return None
            async with self.workplaces.holding(place := self.workplaces.of(session)):
                card = await self._remove(place, news)
        self.watches.close(watch)
        return card

    async def _remove(self, place: Workplace, news: str) -> Reply:
        worktree, session = place.in_git(), place.session
        await self.removal.sandboxes.end(session.id)
        if not worktree.exists:
            return Reply(news)
        if reason := await asyncio.to_thread(cleanup.reason_to_keep, worktree, session.pushed):
            discard = Button("Discard it", f"/worktrees discard {session.id}")
            return Reply(f"{news} The worktree is kept: {reason}.", (discard,))
        try:
            await self.removal.remove(place)
        except TurnError as error:
            return Reply(f"{news} {error}")
        return Reply(f"{news} Its worktree and branch are removed.")


def _has_unpushed_work(place: Workplace) -> bool:
    worktree, pushed = place.in_git(), place.session.pushed
    if not pushed or not worktree.exists:
        return False
    return worktree.snapshot().tree != worktree.checkout().tree_of(pushed)

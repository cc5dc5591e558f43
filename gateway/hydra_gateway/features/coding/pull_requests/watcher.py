"""Polling each watched pull request, and telling its conversation what has changed.

News waits until two looks agree. Checks register one by one, a reviewer writes several comments,
and a forge takes a moment to work out conflicts.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import DAY, HOUR, MINUTE, Timing, wait_for_event
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.pull_requests.mender import Mender, offer_to_mend
from hydra_gateway.features.coding.pull_requests.merged_sessions import MergedSessions
from hydra_gateway.features.coding.pull_requests.replies import Replies
from hydra_gateway.features.coding.pull_requests.standing import (
    Standing,
    comments_text,
    failure_excerpt,
)
from hydra_gateway.features.coding.pull_requests.watches import Ci, PullWatches, Watch
from hydra_gateway.tools.forges.protocol import ForgeError, Pull

log = logging.getLogger(__name__)

# In units of `Timing.ci_poll`.
_SECOND_LOOK, _MORE_COMMENTS, _GAP_IN_CI, _GAP_IN_REVIEW = 2, 12, 12, 60
_FORGE_LAG, _GIVE_UP = 10 * MINUTE, 7 * DAY
_UNSETTLED = (Ci.AWAITED, Ci.RUNNING)


@dataclass
class _Pace:
    due: float
    changed_at: float
    last_look: object = None


@frozen
class PullWatcher:
    database: Database
    watches: PullWatches
    replies: Replies
    mender: Mender
    merged_sessions: MergedSessions
    access: Access
    timing: Timing
    _paces: dict[int, _Pace] = field(default_factory=dict)

    async def run(self) -> None:
        while True:
            self.watches.changed.clear()
            for watch in self.watches.all_open():
                await self._attend(watch.id)
            for number in self._paces.keys() - {each.id for each in self.watches.all_open()}:
                del self._paces[number]
            soonest = min((each.due for each in self._paces.values()), default=None)
            await wait_for_event(self.watches.changed, soonest and soonest - time.monotonic())

    def turn_ended(self, before: Turn, after: Turn) -> None:
        if self._paces and (after.session_id or after.details.session or after.details.command):
            self.database.after_commit(self.watches.changed.set)

    async def status(self, watch: Watch) -> Reply:
        """Where it stands at this moment, for someone who asks."""
        pull = await watch.forge.pull(watch.number)
        if not pull.open:
            self.watches.hurry(watch)
            return Reply(f"#{pull.number} is {'merged' if pull.merged else 'closed'}.")
        if self._lags(watch, pull):
            return Reply(f"{watch.forge.name} does not show my last push to #{pull.number} yet.")
        standing = await Standing.of(watch, pull, self.timing.now())
        excerpt = await self._excerpt(watch, standing)
        with self.database.transaction():
            watch = self._store(self.watches.reopen(watch), standing)
            mended = self.mender.on_result(watch)
        waiting = [each for each in standing.discussion.comments if each.key in watch.seen.waiting]
        comments = comments_text(waiting, pull) if waiting else ""
        return _card(self.watches.reloaded(watch.id), standing.summary(), mended, excerpt, comments)

    async def _attend(self, number: int) -> None:
        now, poll = time.monotonic(), self.timing.ci_poll
        pace = self._paces.setdefault(number, _Pace(now + poll, now))
        if number in self.watches.hurried:
            self.watches.hurried.discard(number)
            pace.due, pace.changed_at = min(pace.due, now + poll), now
        gap = None
        try:
            if not self._may_hear((watch := self.watches.reloaded(number)).address):
                return self.watches.close(watch)
            if pace.due <= now:
                gap = _GAP_IN_REVIEW * poll
                if not watch.seen.ended:
                    gap = await self._look(watch, pace)
            if (watch := self.watches.reloaded(number)).seen.ended:
                return await self.merged_sessions.finish(watch)
            self.replies.collect(watch)
            await self.mender.after_turn(self.watches.reloaded(number))
        except ForgeError as error:
            gap = max(error.wait, _GAP_IN_CI * poll)
            self._unreadable(self.watches.reloaded(number), error)
        except Exception:
            log.exception("Watch %d failed", number)
        finally:
            if gap is not None:
                pace.due = time.monotonic() + gap

    async def _look(self, watch: Watch, pace: _Pace) -> float:
        """Returns the seconds until the next look."""
        poll, pull = self.timing.ci_poll, await watch.forge.pull(watch.number)
        if not pull.open:
            self.watches.change(watch, ended="merged" if pull.merged else "closed", mending=None)
            return _GAP_IN_CI * poll
        if self._lags(watch, pull):
            return _SECOND_LOOK * poll
        standing = await Standing.of(watch, pull, self.timing.now())
        if watch.seen.unreadable_since or watch.seen.comments is None:
            known = watch.seen.comments
            known = [each.key for each in standing.discussion.comments] if known is None else known
            watch = self.watches.change(
                watch, comments=known, unreadable_since=0, unreadable_told=False
            )
        keys = {each.key for each in standing.remarks(watch.seen)}
        look = (pull.head_commit, standing.facts, len(standing.checks.checks), keys)
        has_comments = bool(keys - set(watch.seen.comments or ()))
        if look != pace.last_look:
            pace.last_look, pace.changed_at = look, time.monotonic()
            return (_MORE_COMMENTS if has_comments else _SECOND_LOOK) * poll
        await self._announce(watch, standing)
        longest = _GAP_IN_CI if standing.ci in _UNSETTLED else _GAP_IN_REVIEW
        return min(max(poll, (time.monotonic() - pace.changed_at) / 4), longest * poll)

    async def _announce(self, looked: Watch, standing: Standing) -> None:
        pull, ci = standing.pull, standing.ci
        is_moved = pull.head_commit != looked.commit
        if is_moved and self._may_be_pushing(looked):
            return
        is_result = ci not in _UNSETTLED and (is_moved or ci != looked.seen.ci_told)
        excerpt = await self._excerpt(looked, standing) if is_result else ""
        with self.database.transaction():
            if (watch := self.watches.reloaded(looked.id)).commit != looked.commit:
                return  # Hydra has pushed meanwhile.
            before, watch = watch.seen, self._store(watch, standing)
            if is_moved:
                self._tell_of_commits(watch, pull)
            known = set(before.comments or ())
            new = [each for each in standing.remarks(before) if each.key not in known]
            seen = watch.seen
            is_news = is_result or (seen.conflicts and not before.conflicts)
            is_news |= bool({*seen.approvers} - {*before.approvers})
            is_news |= bool({*seen.objectors} - {*before.objectors})
            is_news |= seen.may_merge and bool(before.conflicts or before.draft or before.objectors)
            mended = self.mender.on_result(watch) if is_result else ""
            watch = self.watches.reloaded(watch.id)
            if is_news or new:
                summary = f"{standing.summary()} {mended}".strip() if is_news else ""
                card = _card(watch, summary, excerpt, comments_text(new, pull) if new else "")
                is_quiet = bool(seen.mending and watch.seen.mending) or ci is Ci.ABSENT
                self.watches.tell(watch, card, notify=bool(new or seen.approvers) or not is_quiet)
        await self.mender.try_again(watch)

    def _may_be_pushing(self, watch: Watch) -> bool:
        """A forge shows a commit before the push that brought it has returned."""
        workplaces, session = self.merged_sessions.workplaces, watch.session
        return bool(session and workplaces.is_held(session) and not workplaces.is_in_use(session))

    def _lags(self, watch: Watch, pull: Pull) -> bool:
        is_recent = self.timing.now() < watch.since + _FORGE_LAG
        return is_recent and pull.head_commit == watch.seen.earlier

    def _store(self, watch: Watch, standing: Standing) -> Watch:
        if standing.pull.head_commit != watch.commit:
            watch = self.watches.move(watch, standing.pull.head_commit)
        seen = watch.seen
        known = set(seen.comments or ()) - set(seen.waiting)
        return self.watches.change(
            watch,
            **standing.facts,
            ci_told=seen.ci_told if standing.ci in _UNSETTLED else standing.ci,
            comments=[each.key for each in standing.discussion.comments],
            waiting=[each.key for each in standing.remarks(seen) if each.key not in known],
        )

    def _tell_of_commits(self, watch: Watch, pull: Pull) -> None:
        if not watch.session or watch.session.pushed != pull.head_commit:
            text = f"#{pull.number} is now at {code(pull.head_commit[:7])}, which I did not push."
            self.watches.tell(watch, text, notify=False)

    async def _excerpt(self, watch: Watch, standing: Standing) -> str:
        if standing.ci is Ci.RED:
            with suppress(ForgeError):  # That it failed is news without the log too.
                first = standing.checks.failed[0]
                return failure_excerpt(await watch.forge.failure(standing.checks.commit, first))
        return ""

    def _unreadable(self, watch: Watch, error: ForgeError) -> None:
        log.warning("#%d could not be read: %s", watch.number, error)
        if error.wait or error.status >= 500:  # As on a laptop with no network. That passes.
            return
        now, since = self.timing.now(), watch.seen.unreadable_since
        with self.database.transaction():
            if not since:
                self.watches.change(watch, unreadable_since=now)
            elif now - since > _GIVE_UP:
                self.watches.close(watch)
                text = (
                    f"I have stopped watching #{watch.number}. "
                    "`/pr status` starts watching it again."
                )
                self.watches.tell(watch, text, notify=False)
            elif now - since > HOUR and not watch.seen.unreadable_told:
                self.watches.change(watch, unreadable_told=True)
                self.watches.tell(watch, f"I cannot read #{watch.number}, and keep trying. {error}")

    def _may_hear(self, address: str) -> bool:
        if place_of(address):
            return self.access.is_enabled(address, by_settings=True)
        return self.access.role(address, vouched=True) >= Role.MEMBER


def _card(watch: Watch, *sections: str) -> Reply:
    buttons: tuple[Button, ...] = watch.buttons()
    if watch.seen.ci == Ci.RED and watch.session and not watch.seen.mending:
        buttons += (offer_to_mend(watch),)
    return Reply("\n".join(filter(None, sections)), buttons)

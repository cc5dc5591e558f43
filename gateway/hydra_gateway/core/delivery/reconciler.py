"""Brings one conversation up to date with its posts, one platform call at a time."""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from hydra_channels.protocol import (
    Channel,
    ChannelError,
    MessageGone,
    Moved,
    Outgoing,
    Refused,
    SlowDown,
    Unavailable,
)
from hydra_channels.styled import Styled
from hydra_gateway.base.errors import is_disk_full
from hydra_gateway.base.identity import channel_of, local_id, place_of, qualified
from hydra_gateway.base.timing import Timing, wait_for_event
from hydra_gateway.core.delivery.leftovers import Leftovers, bare
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.post import Post, PostState, RenderedPart, SentPart
from hydra_gateway.core.delivery.rate_limits import RateLimiter, SharedRateLimiter, edit_gap

log = logging.getLogger(__name__)

_MOST_WAITS = 3
_TYPING_AFTER = 0.3  # An answer that comes sooner needs no announcing.
_TRIES_IN_ORDER = 5
_TRIES_ASIDE = 20  # With the usual timing, about an hour.


class Reconciler:
    def __init__(
        self,
        conversation: str,
        channel: Channel,
        own: RateLimiter,
        shared: SharedRateLimiter,
        moved_groups: MovedGroups,
        timing: Timing,
        record: Callable[[Post, PostState | None, str], None],
        synced: Callable[[], Awaitable[None]],
        leftovers: Leftovers,
        in_place: Callable[[str], Sequence["Reconciler"]],
    ) -> None:
        """`record` stores a post's sent parts, its new state if any, and a refusal's reason.

        `in_place` gives the reconcilers that are at work in a conversation's place.
        """
        self.posts: dict[int, Post] = {}
        self.writing = asyncio.Lock()
        self._conversation, self._moved_groups = conversation, moved_groups
        self._channel, self._limits = channel, channel.limits
        self._shared, self._own = shared, own
        self._timing, self._record, self._synced = timing, record, synced
        self._wake = asyncio.Event()
        self._paused_until = 0.0
        self._failures = 0
        self._typing_due = math.inf
        self._leftovers, self._in_place = leftovers, in_place
        self._clearing_after, self._clearing_failures = 0.0, 0

    @property
    def _clearing_due(self) -> float:
        return self._clearing_after if self._conversation in self._leftovers.before else math.inf

    @property
    def _has_work(self) -> bool:
        return bool(self.posts) or self._clearing_due < math.inf

    @property
    def _target(self) -> str:
        return local_id(self._moved_groups.current_id(self._conversation))

    def take(self, post: Post) -> None:
        self.posts[post.id] = post
        post.stale = True
        self._wake.set()

    def expect_text(self) -> None:
        if self._limits.typing_interval:
            self._typing_due = time.monotonic() + _TYPING_AFTER

    def retry_now(self) -> None:
        if self._failures:
            self._paused_until = 0.0
            self._wake.set()

    async def run(self) -> None:
        """Deliver until no post is left."""
        while self._has_work:
            self._wake.clear()
            if (wait := await self._step()) > 0 and self._has_work:
                await wait_for_event(self._wake, None if wait == math.inf else wait)

    async def _step(self) -> float:
        """Make the most pressing call, or return how long none is due."""
        now = time.monotonic()
        if now < self._paused_until:
            return self._paused_until - now
        if (soonest := self._own.wait()) <= 0:  # Until then, a backlog need not be looked through.
            soonest = self._clearing_due - now
            for post in sorted(self.posts.values(), key=_urgency):
                if post.source and self._clearing_due <= now:
                    break  # Streams could keep it waiting for ever.
                if (wait := self._wait_for(post, now)) <= 0:
                    await self._attempt(self._words_before(post) or post)
                    return 0
                soonest = min(soonest, wait)
            if self._clearing_due <= now:
                await self._try_to_clear()
                return 0
        if not any(post.source and not post.parts for post in reversed(self.posts.values())):
            self._typing_due = math.inf
        elif now >= self._typing_due:
            self._typing_due = now + (self._limits.typing_interval or math.inf)
            if self._shared.may_show_typing():
                with suppress(Exception):
                    await self._channel.show_typing(self._target)
            return 0
        return min(soonest, self._typing_due - now)

    def _words_before(self, post: Post) -> Post | None:
        """Its turn's streamed text, if that is behind: a card must not overtake its explanation."""
        if post.turn_id and not (post.source or post.parts) and post.waits < _MOST_WAITS:
            for each in self.posts.values():
                is_earlier = each.turn_id == post.turn_id and each.id < post.id and each.stale
                if is_earlier and each.source and each.source().text != each.reply.text:
                    post.waits += 1
                    return each if self._limits.edit_interval is not None else None
        return None

    def _wait_for(self, post: Post, now: float) -> float:
        if not post.source:
            return post.due - now
        if not post.stale or self._limits.edit_interval is None:
            return math.inf
        # An unfinished text never spends the write that the finished one will need.
        shared = (each.wait(each.half) for each in self._shared.needed(edit=bool(post.parts)))
        return max(post.due - now, self._own.wait(spare=1), *shared)

    async def _attempt(self, post: Post) -> None:
        try:
            await self._advance(post)
            self._failures = post.failures = 0
        except SlowDown as flood:
            log.warning("%s: %s", self._conversation, flood)
            self._failures, self._paused_until = 0, time.monotonic() + flood.seconds
            post.stale = True
        except Moved as move:
            old = place_of(self._moved_groups.current_id(self._conversation)) or self._conversation
            self._moved_groups.record(old, qualified(channel_of(old), move.place))
            self._back_off(post)
        except Refused as refusal:
            await self._give_up(post, str(refusal))
        except ChannelError as outage:
            log.log(logging.DEBUG if self._failures else logging.WARNING, "Not sent: %s", outage)
            await self._failed(post, str(outage))
        except Exception:
            log.exception("Post %d could not be delivered", post.id)
            await self._failed(post, "an error in Hydra; see its log")
        if post.delay_notice and post.id not in self.posts:
            with suppress(Exception):
                await self._channel.delete(self._target, post.delay_notice)
            self._own.take()
            self._leftovers.note_delay(post.id, None)

    async def _try_to_clear(self) -> None:
        try:
            await self._clear_leftovers(self._leftovers.before[self._conversation][0])
        except Exception as error:
            log.info("Leftovers in %s were not cleared: %r", self._conversation, error)
            self._clearing_failures += 1
            if not isinstance(error, Refused) and self._clearing_failures < _TRIES_ASIDE:
                wait = self._timing.backoff(self._clearing_failures)
                wait = max(wait, error.seconds if isinstance(error, SlowDown) else 0)
                self._clearing_after = time.monotonic() + wait
                return
        self._clearing_failures = 0
        self._leftovers.note_cleared(self._conversation)

    async def _clear_leftovers(self, before: str) -> None:
        own = self._leftovers.recorded(self._conversation, ()).own
        if not (found := await self._channel.find_leftovers(self._target, before, own)):
            return
        for other in self._in_place(self._conversation):
            async with other.writing:  # What it is sending may be among them.
                pass
        posts = (p for other in self._in_place(self._conversation) for p in other.posts.values())
        recorded = self._leftovers.recorded(self._conversation, (x for p in posts for x in p.parts))
        if not (found := [each for each in found if bare(each) not in recorded.in_place]):
            return
        self._leftovers.change_keys(self._conversation)
        for post in self.posts.values():
            post.sends += 1
        for message_id in found:
            with suppress(Refused):
                await self._channel.clear_leftover(self._target, message_id)
        self._own.take()

    async def _failed(self, post: Post, reason: str) -> None:
        """Keep the order through an outage, but let others pass a post that alone fails.

        A notice tells the two apart: the platform takes it, and the post fails again at once.
        """
        post.stale = True
        post.failures += not post.source
        if post.delay_notice and not post.set_aside:
            post.set_aside, post.failures = True, 0
        if not post.set_aside:
            if post.failures < _TRIES_IN_ORDER or not await self._tell_of_delay(post):
                self._back_off(post)
        elif post.failures < _TRIES_ASIDE:
            wait = min(self._timing.first_retry * 2**post.failures, 15 * self._timing.longest_retry)
            post.due = time.monotonic() + wait
        else:
            await self._give_up(post, reason)

    async def _tell_of_delay(self, post: Post) -> bool:
        notice = Styled(f"{post.reply.name} is not getting through. I keep trying.")
        for limiter in self._shared.needed(edit=False):
            await limiter.queue(post.priority)
        with suppress(Exception):
            message = Outgoing(notice, key=f"{post.id}-late")
            post.delay_notice = await self._channel.send(self._target, message)
            self._leftovers.note_delay(post.id, post.delay_notice)
        self._own.take()
        return bool(post.delay_notice)

    async def _give_up(self, post: Post, reason: str) -> None:
        log.warning("%s refused post %d: %s", self._conversation, post.id, reason)
        post.due = math.inf
        if not post.source:
            await self._store(post, PostState.REFUSED, reason)

    def _back_off(self, post: Post) -> None:
        post.stale = True
        self._failures += 1
        self._paused_until = time.monotonic() + self._timing.backoff(self._failures)

    async def _advance(self, post: Post) -> None:
        post.stale = False
        wanted = await post.messages(self._limits)
        # After a move, an old message's id could be that of a different message.
        post.parts = [part for part in post.parts if part.conversation == self._target]
        differing = _differences(post.parts, wanted)
        if post.source and not wanted:  # What a restart left on screen stays until there is more.
            return
        if differing:
            await self._forget_content(post, differing[0])
            await self._wait_for_disk()
            for limiter in self._shared.needed(edit=differing[0] < len(post.parts)):
                await limiter.queue(post.priority)
            if post.stale and not post.source:  # Rewritten while it stood in line.
                return
            async with self.writing:
                await self._write(post, differing[0], wanted)
            differing = _differences(post.parts, wanted)
        elif post.source:
            return
        post.stale = post.stale or bool(differing)
        finished = not post.source and not post.stale
        await self._store(post, PostState.DELIVERED if finished else None)
        if post.source and not differing:
            post.due = time.monotonic() + edit_gap(self._limits.edit_interval or 0, post.edits)
            post.edits += 1

    async def _wait_for_disk(self) -> None:
        """Nothing is said that a power cut could make untrue."""
        for failures in itertools.count(1):
            try:
                await self._synced()
                return
            except Exception as error:  # It is no fault of the post's.
                log.warning("Sending to %s waits for the disk: %s", self._conversation, error)
            await asyncio.sleep(self._timing.backoff(failures))

    async def _forget_content(self, post: Post, index: int) -> None:
        """Before a message is changed, since Hydra may never learn whether that worked.

        A post that then went back to its earlier content would otherwise count as up to date.
        """
        if index < len(post.parts) and post.parts[index].could_be_final:
            post.parts[index] = post.parts[index]._replace(digest="")
            await self._store(post, None)

    async def _store(self, post: Post, state: PostState | None, refusal: str = "") -> None:
        """Record the post's progress; with a `state` the post is finished.

        On a full disk nothing more is sent until this works, since whatever is not stored would be
        sent again after a kill.
        """
        reply = post.reply
        for failures in itertools.count(1):
            try:
                self._leftovers.ensure_saved()
                self._record(post, state, refusal)
                break
            except Exception as error:
                if not is_disk_full(error):
                    raise
                log.warning("The disk is full, so sending to %s waits", self._conversation)
            await asyncio.sleep(self._timing.backoff(failures))
            if post.reply is not reply:  # It was rewritten meanwhile.
                state, refusal = None, ""
        if state:
            del self.posts[post.id]

    async def _write(self, post: Post, index: int, wanted: list[RenderedPart]) -> None:
        try:
            if index >= len(wanted):
                with suppress(ChannelError if post.set_aside else Refused):
                    await self._channel.delete(self._target, post.parts[index].message_id)
                del post.parts[index]
            elif index == len(post.parts):
                post.parts.append(await self._send(post, wanted[index]))
            else:
                message_id = post.parts[index].message_id
                try:
                    await self._channel.edit(self._target, message_id, wanted[index].message)
                    post.parts[index] = post.parts[index]._replace(digest=wanted[index].digest)
                except (MessageGone, Unavailable) as fault:
                    # Where only edits fail, a new message gets the text through.
                    is_gone = isinstance(fault, MessageGone)
                    if isinstance(fault, SlowDown) or not (is_gone or post.set_aside):
                        raise
                    self._own.take()
                    post.parts[index] = await self._send(post, wanted[index])
        finally:
            self._own.take()  # Counted from the end of the call, when the platform has seen it.

    async def _send(self, post: Post, wanted: RenderedPart) -> SentPart:
        keyed, target = replace(wanted.message, key=f"{post.id}-{post.sends}"), self._target
        try:
            message_id = await self._channel.send(target, keyed)
        except Unavailable as outage:
            if keyed.buttons and not isinstance(outage, SlowDown):
                self._leftovers.suspect(self._conversation)
            raise
        post.sends += 1
        self._leftovers.note_sent(self._conversation, message_id)
        return SentPart(target, message_id, wanted.digest)


def _urgency(post: Post) -> tuple[bool, int, float]:
    """Finished posts in order, and then the streams in turn, so that none of many is starved."""
    return bool(post.source), post.priority, post.due if post.source else post.id


def _differences(parts: list[SentPart], wanted: list[RenderedPart]) -> list[int]:
    """Positions that need a call. Surplus parts come last, so text is never missing meanwhile."""
    return [
        index
        for index in range(max(len(parts), len(wanted)))
        if index >= min(len(parts), len(wanted)) or parts[index].digest != wanted[index].digest
    ]

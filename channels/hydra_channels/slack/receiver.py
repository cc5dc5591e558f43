"""Passing messages on in the order they were written, whether they come live or from history."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

from hydra_channels.protocol import (
    ChannelError,
    Incoming,
    Listener,
    MessageGone,
    Unavailable,
    group_parts,
)
from hydra_channels.slack import content, history, inbound
from hydra_channels.slack.api import Api, Identity, Json
from hydra_channels.slack.bookmark import Bookmark
from hydra_channels.unreadable import skipping_unreadable

log = logging.getLogger(__name__)

_SAVE_SECONDS = 5
_ORDER_SECONDS = 10  # The longest that a live message waits for those missed before it.
_LONGEST_PAUSE = 300


class Receiver:
    """Passes on the messages of one connection. Its tasks belong to `tasks`."""

    def __init__(
        self,
        api: Api,
        me: Identity,
        listener: Listener,
        bookmark: Bookmark,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._api, self._me, self._listener, self._tasks = api, me, listener, tasks
        self._bookmark = bookmark
        self._catch_ups: dict[str, asyncio.Task[bool]] = {}
        self._channel_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._changed = asyncio.Event()

    async def live(self, event: Json) -> None:
        async with self._in_order(event["channel"]):
            await self._pass_on(event)

    async def changed(self, event: Json) -> None:
        """Pass on an edit or a deletion. Slack reports a new reply or preview the same way."""
        channel = event["channel"]
        now = event.get("message", {}) | {"channel": channel}
        async with self._in_order(channel):
            # A message that has replies leaves a tombstone.
            if ts := now["ts"] if now.get("subtype") == "tombstone" else event.get("deleted_ts"):
                self._listener.deleted(inbound.message_id(now | {"ts": ts}))
            elif "edited" in now and (edit := await self._translated(now)):
                edited_at = float(now["edited"].get("ts") or event["ts"])
                self._listener.receive(replace(edit, edited_at=edited_at))

    async def run(self) -> None:
        """Catch up, and then keep the bookmark stored. Start it once the socket is open."""
        self._tasks.create_task(self._read_unfinished())
        pause = 1
        while not await self._read_all():
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._bookmark.caught_up = True
        while True:
            self._changed.clear()
            self._bookmark.save()
            await self._changed.wait()
            await asyncio.sleep(_SAVE_SECONDS)

    @asynccontextmanager
    async def _in_order(self, channel: str) -> AsyncIterator[None]:
        async with self._channel_locks.setdefault(channel, asyncio.Lock()):
            if not self._bookmark.caught_up:  # Its channel goes first; no other holds it up.
                await asyncio.wait([self._catch_up_task(channel)], timeout=_ORDER_SECONDS)
            yield

    async def _read_unfinished(self) -> None:
        await asyncio.gather(*(self._read_again(key) for _, key in self._listener.unfinished()))
        self._listener.caught_up()

    async def _read_again(self, key: str) -> None:
        channel, _, ts = key.partition(":")
        if channel in ("slash", "press"):  # Those leave no message.
            return
        try:
            now = await history.message(self._api, channel, ts)
        except MessageGone:
            self._listener.deleted(key)
        except ChannelError as error:
            log.warning("A message that waits could not be read again: %s", error)
        else:
            await self.changed({"channel": channel, "ts": ts, "message": now})

    async def _read_all(self) -> bool:
        try:
            channels = await history.channels(self._api)
        except Unavailable as outage:
            log.warning("Slack's conversations could not be listed: %s", outage)
            return False
        followed = (channel for channel, _ in self._threads())
        for channel in dict.fromkeys([*channels, *followed, *self._catch_ups]):
            await self._catch_up_task(channel)
        return all([await reading for reading in list(self._catch_ups.values())])

    def _catch_up_task(self, channel: str) -> asyncio.Task[bool]:
        task = self._catch_ups.get(channel)
        if not task or (task.done() and not task.result()):
            task = self._catch_ups[channel] = self._tasks.create_task(self._read(channel))
        return task

    async def _read(self, channel: str) -> bool:
        threads = [thread for place, thread in self._threads() if place == channel and thread]
        try:
            events = await history.missed(self._api, channel, self._bookmark.since, threads)
        except Unavailable as outage:
            log.warning("Missed messages in %s could not be read: %s", channel, outage)
            return False
        for event in events:
            await self._pass_on(event)
            await asyncio.sleep(0)
        return True

    def _threads(self) -> list[tuple[str, str | None]]:
        return list(filter(None, map(group_parts, self._bookmark.threads)))

    async def _pass_on(self, event: Json) -> None:
        key = inbound.message_id(event)
        if self._bookmark.has(key):
            return
        if message := await self._translated(event):
            direct = inbound.is_direct(event["channel"])
            if direct:
                self._api.note_direct(message.sender, event["channel"])
            self._listener.receive(message)
            if not direct and self._listener.takes_part_in(message.conversation):
                self._bookmark.follow(message.conversation)
        self._bookmark.add(key, float(event["ts"]))
        self._changed.set()

    async def _translated(self, event: Json) -> Incoming | None:
        with skipping_unreadable("Slack", self._listener):
            if message := inbound.message(event, self._me.user, self._listener):
                files = [await self._api.described(file) for file in event.get("files") or ()]
                return replace(
                    message,
                    sender_name=await self._api.name_of(message.sender),
                    attachments=content.files(event | {"files": files}) or message.attachments,
                )
        return None

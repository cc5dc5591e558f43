"""Fetching updates. A poll confirms the batch before it, so that is handled or stored by then."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from telegram import Bot, Update

from hydra_channels.protocol import Listener
from hydra_channels.telegram.backlog import Backlog, RawUpdate
from hydra_channels.telegram.inbound import UPDATE_KINDS
from hydra_channels.telegram.pieces import may_precede_a_mention, whole_of
from hydra_channels.unreadable import UNREADABLE, skipping_unreadable

_FEW, _FULL_BATCH = 10, 100
_BETWEEN_RESTS = 6  # Updates that are begun together share their syncs of the disk.
_GLANCE, _LONGEST_REST = 0.001, 0.025  # In seconds.
_BETWEEN_REPEATS = 0.6  # Asked from the same offset within 0.5 s, Telegram gives only one update.


class LongPoll:
    def __init__(
        self,
        bot: Bot,
        listener: Listener,
        handle: Callable[[Update], bool],
        grace: float,
        piece_seconds: float,
    ) -> None:
        """An answer may come `grace` seconds later than was asked for.

        A group's album part stays unconfirmed for `piece_seconds`, in case a later part mentions
        the bot. Telegram then keeps it through a restart, and Hydra need not store it. That ends
        early if `handle` returns true, for a part that it has passed on with those before it.
        """
        self._bot, self._listener, self._handle, self._grace = bot, listener, handle, grace
        self._backlog, self._piece_seconds = Backlog(listener), piece_seconds
        self._steps = itertools.count(1)
        self._unconfirmed: dict[int, tuple[float, RawUpdate]] = {}
        """Such updates by their ids, and until when."""

    async def run(self, seconds: int) -> NoReturn:
        batch = await self._fetch(None, 0)  # It returns at once, to prove the connection.
        while True:
            if self._backlog or len(batch) > _FEW:
                self._backlog.add(_with_edits_made(batch))
            else:
                for update in _with_edits_made(batch):
                    self._read(update)
                    await asyncio.sleep(0)
            self._listener.connected()
            if not self._backlog:
                self._listener.caught_up()
            if self._backlog.is_full:
                while self._backlog:
                    await self._work_off()
            offset = batch[-1]["update_id"] + 1 if batch else None
            if len(batch) >= _FULL_BATCH:  # More may wait, and a command among them.
                for update in batch[:-_FEW]:  # The batch's end may have cut an album in two.
                    self._unconfirmed.pop(update["update_id"], None)
                batch = await self._fetch(offset, 0)
            elif self._backlog:
                batch = await self._fetch_while_working(offset, seconds)
            else:
                batch = await self._fetch(offset, seconds)

    async def _fetch(self, offset: int | None, wait: int) -> list[RawUpdate]:
        await self._listener.stored()
        batch = await self._fetch_without_confirming(offset) or await self._ask(offset, wait)
        for piece in filter(may_precede_a_mention, batch):
            self._unconfirmed[piece["update_id"]] = time.monotonic() + self._piece_seconds, piece
        return batch

    async def _fetch_without_confirming(self, offset: int | None) -> list[RawUpdate]:
        """The first new updates to come while a piece has to stay with Telegram."""
        while offset and self._unconfirmed:
            first, (until, _) = min(self._unconfirmed.items())
            if time.monotonic() >= until:
                del self._unconfirmed[first]
                continue
            await asyncio.sleep(_BETWEEN_REPEATS)
            served = await self._ask(first, 0)
            if new := [each for each in served if each["update_id"] >= offset]:
                return new
            if len(served) >= _FULL_BATCH:  # Nothing behind them can be seen.
                self._unconfirmed.clear()
        return []

    async def _ask(self, offset: int | None, wait: int) -> list[RawUpdate]:
        """Unparsed, since the library fails a whole batch for one update that lacks a field."""
        asked = {"offset": offset, "timeout": wait, "allowed_updates": UPDATE_KINDS}
        return list(
            await self._bot.do_api_request("getUpdates", asked, read_timeout=wait + self._grace)
        )

    async def _fetch_while_working(self, offset: int | None, wait: int) -> list[RawUpdate]:
        fetching = asyncio.create_task(self._fetch(offset, wait))
        try:
            while self._backlog and (self._backlog.has_command or not fetching.done()):
                await self._work_off()
            return await fetching
        finally:
            fetching.cancel()
            await asyncio.gather(fetching, return_exceptions=True)

    async def _work_off(self) -> None:
        if (update := self._backlog.take()) is None:
            self._backlog.drop_batch()
        else:
            self._read(update)
        may_be_album = update and self._backlog.has_more_from_chat_of(update)
        if may_be_album or next(self._steps) % _BETWEEN_RESTS:
            await asyncio.sleep(0)
        else:
            await _rest()

    def _read(self, update: RawUpdate) -> None:
        with skipping_unreadable("Telegram", self._listener):
            if self._handle(Update.de_json(update, self._bot)):
                for number, (_, piece) in list(self._unconfirmed.items()):
                    if number <= update["update_id"] and whole_of(piece) == whole_of(update):
                        del self._unconfirmed[number]


def _with_edits_made(batch: list[RawUpdate]) -> list[RawUpdate]:
    """The batch with each message as it was last edited, so that no earlier version is run."""
    updates: dict[object, RawUpdate] = {}
    for update in batch:
        key: object = update["update_id"]
        with suppress(*UNREADABLE):
            message = update.get("message") or update["edited_message"]
            key = (message["chat"]["id"], message["message_id"], message["date"])
            if "message" in updates.get(key, ()):
                update = updates[key] | {"message": message}
        updates[key] = update
    return list(updates.values())


async def _rest() -> None:
    """Wait a little for the event loop to fall idle, so that work ends as fast as it is begun."""
    deadline = time.monotonic() + _LONGEST_REST
    while time.monotonic() < deadline:
        worked = time.thread_time()
        await asyncio.sleep(_GLANCE)
        if time.thread_time() - worked < _GLANCE / 2:
            return

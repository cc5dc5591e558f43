"""Keeping one channel connected, for ever."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra_channels.protocol import (
    BadCredentials,
    Channel,
    ChannelError,
    Incoming,
    MenuEntry,
    SlowDown,
    Unavailable,
)
from hydra_gateway.base.health import ChannelHealth
from hydra_gateway.base.identity import TERMINAL, channel_of, local_id, qualified
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing, wait_for_event
from hydra_gateway.commands.index import MENU
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.deferred import DeferredMessages

log = logging.getLogger(__name__)

_STEADY_SECONDS = 60


@dataclass
class ChannelListener:
    name: str
    channel: Channel
    deferred: DeferredMessages
    admission: Admission
    health: ChannelHealth
    records: TurnRecords
    facts: Facts
    notices: OwnerNotices
    moved_groups: MovedGroups
    outbox: Outbox
    timing: Timing
    _deadline: asyncio.Timeout | None = None
    _woken: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def menu(self) -> Sequence[MenuEntry]:
        return MENU

    def receive(self, message: Incoming) -> None:
        self.health.last_message_at = self.timing.now()
        self.deferred.receive(self.name, message)

    async def stored(self) -> None:
        await self.admission.database.synced()

    def deleted(self, message_id: str) -> None:
        self.admission.edits.withdraw(qualified(self.name, message_id))

    def unfinished(self) -> Sequence[tuple[str, str]]:
        return self.admission.edits.unfinished(self.name)

    def caught_up(self) -> None:
        self.admission.edits.release(self.name)

    def takes_part_in(self, conversation: str) -> bool:
        stored_id = self.moved_groups.stored_id(qualified(self.name, conversation))
        return self.records.any_in(stored_id) or self.deferred.any_in(self.name, conversation)

    def vouched(self) -> Sequence[str]:
        senders = self.admission.access.vouched()
        return [local_id(each) for each in senders if channel_of(each) == self.name]

    def lapsed(self, sender: str) -> None:
        with self.admission.database.transaction():
            self.admission.note_vouching(qualified(self.name, sender), "", vouched=False)

    def moved(self, old: str, new: str) -> None:
        self.moved_groups.record(qualified(self.name, old), qualified(self.name, new))

    def notify_owners(self, notice: str) -> None:
        self.notices.send(notice)

    def recall(self, name: str) -> Any:
        return self.facts.get(qualified(self.name, name))

    def remember(self, name: str, value: object) -> None:
        self.facts.set(qualified(self.name, name), value)

    def connected(self) -> None:
        self.health.last_progress_at = self.timing.now()
        if not self._woken.is_set():
            self._give_up_in(self.timing.channel_silence)
        if self.health.trouble:
            log.info("%s is connected", self.name)
            self.health.trouble = None
            self.outbox.retry_now(self.name)

    def reconnect(self) -> None:
        self._woken.set()
        self._give_up_in(0)

    async def run(self) -> None:
        """Listen and reconnect until the user leaves, or until BadCredentials is raised."""
        clock = asyncio.get_running_loop().time
        self.health.reconnect = self.reconnect
        while True:
            self._woken.clear()
            began, least = clock(), 0.0
            try:
                return await self._listen()
            except BadCredentials as error:
                self.health.trouble = str(error)
                raise
            except ChannelError as error:
                trouble = str(error)
                least = error.seconds if isinstance(error, SlowDown) else 0
                if trouble != self.health.trouble:
                    log.warning("%s: %s; trying again", self.name, trouble)
            except Exception as error:
                trouble = type(error).__name__
                log.exception("%s failed; trying again", self.name)
            # A connection that drops again at once, as between two pollers, is no recovery.
            steady = self.health.trouble is None and clock() - began > _STEADY_SECONDS
            self.health.failures = 1 if steady else self.health.failures + 1
            self.health.trouble = trouble
            await asyncio.sleep(least)
            await wait_for_event(self._woken, self.timing.backoff(self.health.failures) - least)
            if self._woken.is_set():  # The network is back within seconds of waking.
                self.health.failures = 0

    async def _listen(self) -> None:
        """Listen on one connection, and drop it once it stops making progress."""
        if self.name == TERMINAL:
            return await self.channel.listen(self)
        silence = self.timing.channel_silence
        try:
            async with asyncio.timeout(silence) as self._deadline:
                return await self.channel.listen(self)
        except TimeoutError:
            if not self._deadline or not self._deadline.expired():
                raise
            slept = self._woken.is_set()
            reason = "the machine has slept" if slept else f"no answer in {duration(silence)}"
            raise Unavailable(reason) from None
        finally:
            self._deadline = None

    def _give_up_in(self, seconds: float) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

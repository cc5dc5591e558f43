"""Messages that wait a moment, stored, while the code for their command is imported."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from hydra_channels.protocol import Attachment, Incoming
from hydra_gateway.base.imports import NotImported, import_in_thread
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.intake.admission import Admission


class DeferredMessages:
    """Later messages of the same conversation wait behind them, and all others pass."""

    def __init__(self, facts: Facts, admission: Admission, *, is_daemon: bool) -> None:
        self._facts, self._admit = facts, admission.receive
        # A Hydra that the terminal runs has no platforms, and leaves the daemon's alone.
        self._name = "deferred messages" if is_daemon else "deferred lines"
        self._waiting: list[tuple[str, dict[str, Any]]] = facts.get(self._name) or []
        self._added = asyncio.Event()

    def any_in(self, channel: str, conversation: str) -> bool:
        return any(
            (name, fields["conversation"]) == (channel, conversation)
            for name, fields in self._waiting
        )

    def receive(self, channel: str, message: Incoming) -> None:
        if not self.any_in(channel, message.conversation):
            with suppress(NotImported):
                self._admit(channel, message)
                return
        self._store([*self._waiting, (channel, asdict(message))])
        self._added.set()

    async def run(self) -> None:
        while True:
            self._added.clear()
            while self._waiting:
                await self._try_first()
            await self._added.wait()

    async def _try_first(self) -> None:
        channel, fields = self._waiting[0]
        files = tuple(Attachment(**each) for each in fields["attachments"])
        try:
            self._admit(channel, replace(Incoming(**fields), attachments=files))
        except NotImported as missing:
            with suppress(Exception):  # The next try meets it again, and tells the sender.
                await import_in_thread(missing.module)
        else:
            self._store(self._waiting[1:])  # After a kill just before this, the inbox knows it.
            await asyncio.sleep(0)

    def _store(self, waiting: list[tuple[str, dict[str, Any]]]) -> None:
        self._facts.set(self._name, waiting)
        self._waiting = waiting

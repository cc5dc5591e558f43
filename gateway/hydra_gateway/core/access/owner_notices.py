"""Telling the owners of something that only they can put right."""

import logging

from hydra_channels.escapes import escape_advice
from hydra_gateway.base.identity import channel_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox

log = logging.getLogger(__name__)

_REPEAT_AFTER = 7 * DAY


class OwnerNotices:
    def __init__(
        self, access: Access, outbox: Outbox, facts: Facts, database: Database, timing: Timing
    ) -> None:
        self._access, self._outbox, self._facts = access, outbox, facts
        self._database, self._timing = database, timing

    def send(self, notice: str, *, except_on: str = "") -> None:
        """Send plain text to the owners, once a week at most however often Hydra restarts."""
        log.warning("%s", notice)
        now = self._timing.now()
        stored: dict[str, float] = self._facts.get("advice given") or {}
        given = {text: at for text, at in stored.items() if now - at < _REPEAT_AFTER}
        owners = [o for o in self._access.owner_conversations() if channel_of(o) != except_on]
        if owners and notice not in given:
            with self._database.transaction():
                self._facts.set("advice given", given | {notice: now})
                for owner in owners:
                    self._outbox.post(owner, escape_advice(notice))

"""Watching CI on what Hydra pushed, with one notice for each head commit."""

import asyncio
import logging

from sqlalchemy import RowMapping

from hydra_channels.escapes import code, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import watches
from hydra_gateway.base.timing import DAY, MINUTE, Timing, wait_for_event
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.tools.forges.api import GITHUB
from hydra_gateway.tools.forges.hosts import Forges
from hydra_gateway.tools.forges.protocol import Forge, ForgeError

log = logging.getLogger(__name__)

_NO_CI_AFTER = 15 * MINUTE
_LONGEST_GAP = 12  # Times the first gap.


class CiWatches:
    def __init__(
        self, database: Database, forges: Forges, outbox: Outbox, access: Access, timing: Timing
    ) -> None:
        self._database, self._forges, self._outbox, self._timing = database, forges, outbox, timing
        self._access = access
        self._added = asyncio.Event()

    def add(self, conversation: str, forge: Forge, number: int, commit: str) -> None:
        repository = forge.repository
        same_pull = watches.select().filter_by(repository=repository, number=number)
        with self._database.transaction():
            earlier = self._database.all(same_pull)
            if any(row["commit"] == commit for row in earlier):
                return
            for row in earlier:
                self._database.update(watches, row["id"], open=False)
            pull = {
                "forge": forge.name,
                "repository": repository,
                "number": number,
                "commit": commit,
            }
            self._database.insert(
                watches, pull | {"conversation": conversation, "since": self._timing.now()}
            )
            self._database.after_commit(self._added.set)

    async def run(self) -> None:
        rounds, waiting = 0, watches.select().where(watches.c.open)
        while True:
            if not self._database.first(waiting):
                await self._added.wait()
                rounds = 0
            self._added.clear()
            await wait_for_event(self._added, self._timing.ci_poll * min(1 + rounds, _LONGEST_GAP))
            rounds = 0 if self._added.is_set() else rounds + 1
            for watch in self._database.all(waiting):
                try:
                    await self._look(watch)
                except Exception as error:
                    log.warning("CI of #%d could not be read: %s", watch["number"], error)
                    if self._timing.now() - watch["since"] > DAY:
                        self._close(watch, Reply(f"I could not read CI on #{watch['number']}."))
                    await asyncio.sleep(error.wait if isinstance(error, ForgeError) else 0)

    async def _look(self, watch: RowMapping) -> None:
        forge = self._forges.named(watch["forge"] or GITHUB, watch["repository"])
        checks = (await forge.ci(watch["commit"])).checks
        age, name = (
            self._timing.now() - watch["since"],
            f"#{watch['number']} ({watch['commit'][:7]})",
        )
        if not checks:
            if age > _NO_CI_AFTER:
                self._close(watch, Reply(f"No CI has reported on {name}."), notify=False)
        elif not all(check.finished for check in checks):
            if age > DAY:
                self._close(watch, Reply(f"CI on {name} is still running after a day."))
        elif failed := [code(shorten(check.name, 60)) for check in checks if check.failed]:
            fix = Button("Fix it", f"/code PR #{watch['number']}: fix the failing checks")
            self._close(watch, Reply(f"CI failed on {name}: {', '.join(failed[:10])}", (fix,)))
        else:
            self._close(watch, Reply(f"CI passed on {name}."))

    def _close(self, watch: RowMapping, notice: Reply, *, notify: bool = True) -> None:
        with self._database.transaction():
            closing = watches.update().where(watches.c.id == watch["id"], watches.c.open)
            where = watch["conversation"]
            if self._database.run(closing, open=False).rowcount and self._may_hear(where):
                self._outbox.post(where, notice, notify=notify)

    def _may_hear(self, address: str) -> bool:
        if place_of(address):
            return self._access.is_enabled(address, by_settings=True)
        return self._access.role(address, vouched=True) >= Role.MEMBER

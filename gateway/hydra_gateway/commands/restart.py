"""Starting Hydra again, from a phone."""

import asyncio
from collections.abc import Callable

from hydra_channels.escapes import escape
from hydra_gateway.base.health import Health
from hydra_gateway.base.identity import Role
from hydra_gateway.base.socket_client import ONLY_CHAT
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.delivery.outbox import Outbox

_ASKED_IN = "restart asked in"
_SECONDS_TO_ANSWER = 3


class Restarts:
    def __init__(self, database: Database, facts: Facts, outbox: Outbox) -> None:
        self._database, self._facts, self._outbox = database, facts, outbox
        self._asked, self._where = asyncio.Event(), ""
        self.obstacle: Callable[[], str | None] = lambda: ONLY_CHAT
        """Why a new process could not run, in plain text. Whoever can start one replaces this."""

    def ask(self, address: str = "") -> None:
        """Ask for a restart. `address` is told when Hydra is back."""
        if address:
            self._where = address
            self._facts.set(_ASKED_IN, address)
        self._database.after_commit(self._asked.set)

    async def due(self) -> None:
        """Returns once a restart has been asked for, and the answer has had time to go out."""
        await self._asked.wait()
        for _ in range(_SECONDS_TO_ANSWER * 10):
            await asyncio.sleep(0.1)
            if not self._outbox.has_unsent(self._where):
                return

    def announce_return(self) -> None:
        if address := self._facts.get(_ASKED_IN):
            with self._database.transaction():
                self._facts.set(_ASKED_IN, None)
                self._outbox.post(address, "Hydra is back.", notify=False)


@command("restart", summary="Restart Hydra, and read its settings again", role=Role.OWNER)
def restart(request: Request, restarts: Restarts, health: Health) -> str:
    """Chat that is under way is answered afterwards, and coding offers to resume. It refuses if
    the settings would keep Hydra from coming back."""
    request.words()
    if request.sent_at + 1 < health.started_at:  # Platforms round down to the second.
        return "Hydra has started since you sent that, so it is not restarting again."
    if obstacle := restarts.obstacle():
        return f"Not restarting. {escape(obstacle)}"
    restarts.ask(request.address)
    return "Restarting."

"""The terminal as a channel of the daemon: `hydra-bot chat`, at the other end of the socket."""

import asyncio
import time

from hydra_channels.protocol import Limits, Listener, Outgoing, Refused, Unavailable
from hydra_channels.terminal.channel import TerminalChannel
from hydra_channels.terminal.wire import to_wire
from hydra_gateway.base.socket_client import encoded
from hydra_gateway.base.timing import DAY

_SECONDS_TO_SHOW = 60


class Console(TerminalChannel):
    """The terminal channel of a socket client. A message stays stored until it has shown it."""

    limits = Limits(length=1_000_000, edit_interval=0.03, opens_pages=False)

    def __init__(self) -> None:
        super().__init__()
        self._client: asyncio.StreamWriter | None = None
        self._shown: asyncio.Future[bool] | None = None
        self._unheard_since: float | None = None

    @property
    def attached(self) -> bool:
        return self._client is not None

    def attach(self, client: asyncio.StreamWriter) -> None:
        self._client, self._unheard_since = client, None

    def detach(self) -> None:
        self._client = None
        self.confirm(shown=False)

    def confirm(self, *, shown: bool) -> None:
        if self._shown and not self._shown.done():
            self._shown.set_result(shown)

    async def listen(self, listener: Listener) -> None:
        """Does not read: lines come in through the socket's server."""

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        await self._show({"edit": target, "message": to_wire(message)})

    async def delete(self, conversation: str, target: str) -> None:
        if self.attached:
            await self._show({"delete": target})

    async def _show(self, change: dict[str, object]) -> None:
        if not (client := self._client):
            self._unheard_since = self._unheard_since or time.monotonic()
            given_up = time.monotonic() - self._unheard_since > DAY
            raise (Refused if given_up else Unavailable)("hydra-bot chat is not open")
        self._shown = asyncio.get_running_loop().create_future()
        client.write(encoded(change))
        await asyncio.wait([self._shown], timeout=_SECONDS_TO_SHOW)
        if not self._shown.done():
            client.transport.abort()  # Suspended, most likely, and in the way of the next one.
        if not self._shown.done() or not self._shown.result():
            raise Unavailable("hydra-bot chat has gone")

"""Lines from a pipe or a file, answered one after another."""

import asyncio
import io
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from hydra_channels.protocol import Limits, Listener, Outgoing
from hydra_channels.terminal.channel import TerminalChannel, footer, printable, typed


class PipedTerminal(TerminalChannel):
    limits = Limits(length=10_000_000, edit_interval=None, opens_pages=False)

    def __init__(self, lines: io.TextIOBase, answered: Callable[[], Awaitable[None]]) -> None:
        """`answered` returns once all that was said has an answer, or waits for a decision."""
        super().__init__()
        self._lines = lines
        self._answered = answered

    async def listen(self, listener: Listener) -> None:
        listener.connected()
        await self._answered()
        while line := await self._next_line():
            if line.strip():
                listener.receive(typed(line.rstrip("\n")))
                await self._answered()

    def show(self, message: Outgoing) -> None:
        print(printable(message.body.text + footer(message)), flush=True)

    async def _next_line(self) -> str:
        # The loop's own threads are joined at exit, which an open pipe would block for ever.
        line: Future[str] = Future()
        line.set_running_or_notify_cancel()
        threading.Thread(
            target=lambda: line.set_result(self._lines.readline()), daemon=True
        ).start()
        return await asyncio.wrap_future(line)

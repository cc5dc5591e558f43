"""`hydra-bot chat` as a client of the daemon. With none running, it runs Hydra by itself."""

import asyncio
import io
import json
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hydra_channels.protocol import Channel, Incoming, MenuEntry
from hydra_channels.terminal.channel import PERSON
from hydra_channels.terminal.selector import terminal_for
from hydra_channels.terminal.wire import from_wire
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.socket_client import (
    LONGEST_LINE,
    DaemonError,
    NotRunning,
    connect,
    encoded,
    result_of,
)
from hydra_gateway.cli.options import fail

_SECONDS_TO_ANSWER = 30
_GONE = "Hydra has stopped or is restarting. Whatever it still has to say shows in the next chat."


def talk(settings: Settings, lines: io.TextIOWrapper) -> None:
    try:
        with connect(settings.home, _SECONDS_TO_ANSWER) as connection, suppress(KeyboardInterrupt):
            asyncio.run(_chat(connection, lines))
        return
    except NotRunning:
        pass
    except DaemonError as error:
        fail(str(error))
    from hydra_gateway.cli.serve import serve_terminal

    serve_terminal(settings, lines)


async def _chat(connection: socket.socket, lines: io.TextIOWrapper) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=LONGEST_LINE)
    writer.write(encoded({"name": "chat", "arguments": {}}))
    try:
        greeting = result_of(await asyncio.wait_for(reader.readline(), _SECONDS_TO_ANSWER))
    except OSError:
        raise DaemonError("Hydra is running but does not answer. See hydra-bot logs.") from None
    daemon = _Daemon(reader, writer, [MenuEntry(*each) for each in greeting["menu"]])
    terminal = terminal_for(lines, daemon.answered)
    tasks = [asyncio.create_task(each) for each in (terminal.listen(daemon), daemon.show(terminal))]
    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    writer.close()
    next(task for task in tasks if task in ended).result()


class _Daemon:
    """The daemon, as the terminal's listener. It stores nothing, and passes each line on."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, menu: Sequence[MenuEntry]
    ) -> None:
        self.menu, self._reader, self._writer = menu, reader, writer
        self._answered = asyncio.Event()

    def receive(self, message: Incoming) -> None:
        self._writer.write(encoded({"line": message.text}))

    async def answered(self) -> None:
        self._answered.clear()
        self._writer.write(encoded({"wait": True}))
        await self._answered.wait()

    async def show(self, terminal: Channel) -> None:
        """Show the daemon's messages in the terminal. Ends only by raising."""
        while True:
            match await self._next():
                case {"edit": target, "message": message}:
                    await terminal.edit(PERSON, target, from_wire(message))
                    self._writer.write(encoded({"shown": True}))
                case {"delete": target}:
                    await terminal.delete(PERSON, target)
                    self._writer.write(encoded({"shown": True}))
                case {"answered": True}:
                    self._answered.set()
                case {"error": error}:
                    raise DaemonError(error)

    async def _next(self) -> Any:
        try:
            return json.loads(await self._reader.readline())
        except (OSError, ValueError):
            raise DaemonError(_GONE) from None

    def connected(self) -> None: ...

    async def stored(self) -> None:
        """The daemon stores each line."""

    def unfinished(self) -> tuple[tuple[str, str], ...]:
        return ()

    def caught_up(self) -> None: ...

    def takes_part_in(self, conversation: str) -> bool:
        return True

    def vouched(self) -> tuple[str, ...]:
        return ()

    def lapsed(self, sender: str) -> None: ...

    def deleted(self, message_id: str) -> None: ...

    def moved(self, old: str, new: str) -> None: ...

    def notify_owners(self, notice: str) -> None: ...

    def recall(self, name: str) -> None: ...

    def remember(self, name: str, value: object) -> None: ...

"""Learning who the owner is: whoever sends the bot the code that the terminal shows."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from secrets import compare_digest
from typing import Any

from hydra_channels.command_spelling import spell_commands
from hydra_channels.protocol import (
    Channel,
    ChannelError,
    Incoming,
    MenuEntry,
    Outgoing,
    SlowDown,
    Unavailable,
    group_parts,
)
from hydra_channels.styled import Styled

_MOST_HINTS = 20
_RETRY_SECONDS = 2
_GOODBYE_SECONDS = 10
_HINT = "This bot is being set up. If it is yours, send the code that the terminal shows."
_WELCOME = "You own this bot now. Finish in the terminal, and then send /help."


class Claim:
    """A channel's listener that stores nothing, and passes nothing on."""

    menu: Sequence[MenuEntry] = ()

    def __init__(self, channel: Channel, code: str, say: Callable[[str], None]) -> None:
        self._channel, self._code, self._say = channel, code, say
        self._claimed: asyncio.Future[Incoming] = asyncio.get_running_loop().create_future()
        self._connected = asyncio.Event()
        self._hints: dict[str, asyncio.Task[None]] = {}
        self._memory: dict[str, object] = {}

    async def wait(self, seconds: float, ready: Callable[[], None]) -> Incoming | None:
        """Wait for the message with the code; None if it never comes.

        `ready` is called once messages can arrive.
        """

        async def announce() -> None:
            await self._connected.wait()
            ready()

        listening = asyncio.create_task(self._listen())
        tasks = [listening, asyncio.create_task(announce())]
        try:
            endings: list[asyncio.Future[Any]] = [listening, self._claimed]
            await asyncio.wait(endings, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not self._claimed.done():
                return listening.result() if listening.done() else None
            # Listening goes on meanwhile, so that the platform learns that the code was read.
            await self._reply(self._claimed.result().conversation, _WELCOME)
            return self._claimed.result()
        finally:
            tasks += self._hints.values()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def receive(self, message: Incoming) -> None:
        # In a group, others would have seen the code.
        if self._claimed.done() or message.pressed or group_parts(message.conversation):
            return
        typed = re.sub(r"[\W_]", "", message.text.removeprefix("/start")).upper()
        if compare_digest(typed.encode(errors="replace"), self._code.encode()):
            self._claimed.set_result(message)
        elif message.sender not in self._hints and len(self._hints) < _MOST_HINTS:
            self._say(f"{message.sender_name} sent something that is not the code.")
            hint = self._reply(message.conversation, _HINT)
            self._hints[message.sender] = asyncio.create_task(hint)

    async def stored(self) -> None:
        """Nothing is stored here."""

    def unfinished(self) -> Sequence[tuple[str, str]]:
        return ()

    def caught_up(self) -> None:
        """Nothing waits here."""

    def takes_part_in(self, conversation: str) -> bool:
        return False

    def vouched(self) -> Sequence[str]:
        return ()

    def lapsed(self, sender: str) -> None:
        """Nobody has a role here."""

    def deleted(self, message_id: str) -> None:
        """Nothing waits here."""

    def moved(self, old: str, new: str) -> None:
        """Groups play no part here."""

    def notify_owners(self, notice: str) -> None:
        """The channel's check has said as much already."""

    def recall(self, name: str) -> Any:
        return self._memory.get(name)

    def remember(self, name: str, value: object) -> None:
        self._memory[name] = value

    def connected(self) -> None:
        self._connected.set()

    async def _listen(self) -> None:
        trouble = ""
        while True:
            try:
                return await self._channel.listen(self)
            except Unavailable as error:
                if trouble != (trouble := str(error)):
                    self._say(f"Trying again: {trouble}")
                asked = error.seconds if isinstance(error, SlowDown) else 0
                await asyncio.sleep(max(asked, _RETRY_SECONDS))

    async def _reply(self, conversation: str, text: str) -> None:
        text = spell_commands(text, ["help"], self._channel.limits)
        with suppress(ChannelError, TimeoutError):
            async with asyncio.timeout(_GOODBYE_SECONDS):
                await self._channel.send(conversation, Outgoing(Styled(text)))

"""What the interactive and the piped terminal share."""

import re
import time
import uuid
from collections.abc import Container, Sequence

from hydra_channels.protocol import Attachment, Incoming, Outgoing, Refused, SetupReport, Thread
from hydra_channels.styled import Styled

PERSON = "owner"
# Model output must not be able to move the cursor or retitle the window.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def typed(line: str) -> Incoming:
    return Incoming(uuid.uuid4().hex, PERSON, PERSON, "you", line, time.time())


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def footer(message: Outgoing) -> str:
    """Buttons, as the commands that they stand for."""
    return "".join(f"\n  [{button.label}] {button.command}" for button in message.buttons)


def body_of(message: Outgoing) -> Styled:
    if not (file := message.file):
        return message.body
    is_binary = file.is_picture or b"\0" in file.data
    return Styled(f"({file.name} is not text)" if is_binary else file.data.decode(errors="replace"))


class TerminalChannel:
    """The base of both terminals.

    Printed text cannot be taken back, so of an edit only what it adds is shown.
    """

    def __init__(self) -> None:
        self._printed: dict[str, str] = {}

    def show(self, message: Outgoing) -> None:
        raise NotImplementedError

    async def check(self) -> SetupReport:
        return SetupReport("Hydra")

    async def send(self, conversation: str, message: Outgoing) -> str:
        target = uuid.uuid4().hex
        await self.edit(conversation, target, message)
        return target

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        if message.growing:
            return
        body, printed = body_of(message), self._printed.pop(target, "")
        if message.buttons:
            self._printed[target] = body.text
        if printed and body.text.startswith(printed):
            added = body.text[len(printed) :].lstrip()
            body = body.cut(len(body.text) - len(added), len(body.text))
        if body.text:
            self.show(Outgoing(body, message.buttons))

    async def delete(self, conversation: str, target: str) -> None:
        self._printed.pop(target, None)

    async def find_leftovers(
        self, conversation: str, before: str, recorded: Container[str]
    ) -> Sequence[str]:
        return ()

    async def clear_leftover(self, conversation: str, target: str) -> None:
        """None is ever found."""

    async def show_typing(self, conversation: str) -> None:
        """The prompt itself shows that work is going on."""

    async def download(self, attachment: Attachment) -> bytes:
        raise Refused("the terminal takes no attachments")

    async def read_thread(self, thread: str, before: str) -> Thread:
        raise Refused("the terminal has no threads")

    async def close(self) -> None:
        """Nothing is held open."""

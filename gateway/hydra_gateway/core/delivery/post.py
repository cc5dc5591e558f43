"""A post: one reply, shown as however many platform messages it needs."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from itertools import chain, repeat
from typing import NamedTuple

from hydra_channels.frozen import frozen
from hydra_channels.markdown import Renderer, render
from hydra_channels.protocol import Button, File, Limits, Outgoing
from hydra_channels.splitter import Splitter
from hydra_channels.styled import Styled

_INLINE_CHARACTERS = 6000  # Parsing and measuring more than this would hold up the event loop.
_GROWING = "~"


@frozen
class Reply:
    """What Hydra says, in Markdown.

    The footer is rendered by itself, so an unclosed fence cannot swallow it.
    """

    text: str = ""
    buttons: tuple[Button, ...] = ()
    footer: str = ""
    file: File | None = None
    session_id: int | None = None
    """The session that an answer to it goes to, if it has no turn to tell by."""

    @property
    def name(self) -> str:
        """What to call it at the start of a notice."""
        return f"The file {self.file.name}" if self.file else "A reply"


class Priority(IntEnum):
    COMMAND = 0
    NORMAL = 1
    STRANGER = 2


class PostState(StrEnum):
    GROWING = "growing"
    PENDING = "pending"
    DELIVERED = "delivered"
    REFUSED = "refused"


class SentPart(NamedTuple):
    conversation: str
    message_id: str
    digest: str
    """Of what it shows. It is empty while that is not known."""

    @property
    def could_be_final(self) -> bool:
        return bool(self.digest) and not self.digest.startswith(_GROWING)


class RenderedPart(NamedTuple):
    message: Outgoing
    digest: str


@dataclass
class Post:
    id: int
    conversation: str
    reply: Reply
    notify: bool
    priority: Priority
    parts: list[SentPart] = field(default_factory=list)
    sends: int = 0
    source: Callable[[], Reply] | None = None
    """Gives the latest text while the post is streamed. It is read only when an edit is due."""
    stale: bool = True
    """Whether the conversation may show something other than the newest content."""
    due: float = 0.0
    turn_id: int | None = None
    waits: int = 0
    """How often it has let its turn's earlier words go first."""
    edits: int = 0
    failures: int = 0
    """Failed tries in a row."""
    delay_notice: str | None = None
    """The id of the message that says it is held up."""
    set_aside: bool = False
    """It fails while the platform works, so later posts do not wait for it."""
    _renderer: Renderer = field(default_factory=Renderer)
    _splitter: Splitter = field(default_factory=Splitter)
    _layout: tuple[Reply, bool, list[RenderedPart]] | None = None

    async def messages(self, limits: Limits) -> list[RenderedPart]:
        """What the conversation should show for this post now."""
        growing = self.source is not None
        reply = self.reply = self.source() if self.source else self.reply
        if not self._layout or self._layout[:2] != (reply, growing):
            last_message = min(len(reply.text), limits.length)
            if self._renderer.unparsed(reply.text) + last_message > _INLINE_CHARACTERS:
                laid_out = await asyncio.to_thread(self._lay_out, reply, growing, limits)
            else:
                laid_out = self._lay_out(reply, growing, limits)
            self._layout = (reply, growing, laid_out)
        return self._layout[2]

    def _lay_out(self, reply: Reply, growing: bool, limits: Limits) -> list[RenderedPart]:
        body = self._renderer.render(reply.text)
        whole = body.then(render(reply.footer)) if reply.footer else body
        bodies = self._splitter.split(whole, limits)
        messages = [Outgoing(Styled(), file=reply.file)] if reply.file else []
        for index, part in enumerate(bodies):
            last = index == len(bodies) - 1
            buttons = reply.buttons[-limits.buttons :] if last else ()
            notify = self.notify and index == 0
            messages.append(Outgoing(part, buttons, notify=notify, growing=growing and last))
        before = self._layout[2] if self._layout else []
        return [
            old if old and old.message == new else RenderedPart(new, _digest(new))
            for new, old in zip(messages, chain(before, repeat(None)), strict=False)
        ]


def _digest(message: Outgoing) -> str:
    shown = (message.body, message.buttons, message.growing, message.file and message.file.name)
    digest = hashlib.blake2b(repr(shown).encode(), digest_size=8).hexdigest()
    return _GROWING + digest if message.growing else digest

"""One view of every platform's stand-in, so that a test can be written once for all of them."""

from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Seen:
    """One of the bot's messages, as a person sees it now."""

    id: str
    text: str  # With its markup rendered away.
    buttons: dict[str, str] = field(default_factory=dict)  # Label to data.
    silent: bool | None = None  # None where the platform has no silent messages.
    files: dict[str, bytes] = field(default_factory=dict)
    raw: dict = field(default_factory=dict, compare=False, repr=False)  # Telegram's own record.

    @property
    def labels(self) -> list[str]:
        return list(self.buttons)


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    data: bytes


class Platform(Protocol):
    """An async context manager. People are numbers; `group` and `where` are opaque."""

    name: str
    env: dict[str, str]  # The settings that point Hydra at it.
    secrets: list[str]
    refusals: list[str]  # Every call that broke one of the platform's limits, 429s included.
    pings: list[str]  # Everyone whom the bot's messages have notified by mention.

    def user_id(self, person: int) -> str: ...

    def make_channel(self, settings, *, paced: bool):
        """The real adapter. Unpaced, it has no flood limits, and short waits of its own."""

    def enforce_flood_limits(self) -> None: ...

    def direct(self, person: int):
        """`where` for a person's direct conversation with the bot."""

    def new_group(self):
        """A group that the bot and every person are in, which no setting has enabled."""

    def say(self, person: int, where, text: str, *, mention=False, uploads=()):
        """`where` may be a group. Returns where an answer belongs, which may be a new thread.

        It is kept for the bot as the platform would keep it, if the bot is not connected.
        """

    def reply(self, person: int, where, to: Seen, text: str) -> None:
        """Answer one of the bot's messages with no mention, as people do on this platform."""

    def edit(self, person: int, where, old: str, new: str | None) -> None:
        """Change the person's message that ends in `old`. None deletes it."""

    def press(self, person: int, where, on: Seen, data: str) -> None: ...

    def shown(self, where) -> list[Seen]: ...

    def has_unread(self) -> bool:
        """Whether the bot has yet to acknowledge something. Discord asks for no receipts."""

    def is_connected(self) -> bool: ...

    def rate_limit_next_write(self, seconds: int) -> None: ...

    async def disconnect(self) -> None:
        """Drop the bot's connection without a goodbye. It may connect again at once."""

    async def unplug(self) -> None: ...

    async def listen(self) -> None: ...

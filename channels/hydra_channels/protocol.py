"""The seam between the gateway and a chat platform.

Ids are opaque strings, with two rules. The direct conversation with a sender has that sender's id.
Any other is `#place` or `#place/thread`, where the place is the group that an owner enables.
"""

from collections.abc import Callable, Container, Sequence
from typing import Any, Protocol

from hydra_channels.frozen import frozen
from hydra_channels.styled import Styled, utf16_length


class ChannelError(Exception):
    """A call to a platform failed. The text is fit to show to the owner."""


class Unavailable(ChannelError):
    """The platform cannot be used now. Trying again later may help."""


class SlowDown(Unavailable):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"asked to wait {seconds:g} s")
        self.seconds = seconds


class BadCredentials(ChannelError):
    """The platform rejects the token. Nothing works until the owner changes a setting."""


class Refused(ChannelError):
    """This call will never succeed, though others may."""


class MessageGone(Refused):
    """The message to edit was deleted or can no longer be changed."""


class Moved(ChannelError):
    """The conversation's place has a new id, given as `#place`."""

    def __init__(self, place: str) -> None:
        super().__init__(f"moved to {place}")
        self.place = place


def group_conversation(place: object, thread: object = None) -> str:
    return f"#{place}/{thread}" if thread else f"#{place}"


def unprompted_in(place: str) -> str:
    """The name to `recall` for the conversations in `#place` that need no mention of the bot."""
    return f"unprompted in {place}"


def group_parts(conversation: str) -> tuple[str, str | None] | None:
    """The place and the thread; None for a direct conversation."""
    if not conversation.startswith("#"):
        return None
    place, _, thread = conversation[1:].partition("/")
    return place, thread or None


@frozen
class Pace:
    """One write every `interval` seconds, and up to `burst` at once after a pause."""

    interval: float = 0.0
    burst: int = 1


@frozen
class Limits:
    length: int
    """The most that `measure` may give for one message."""
    measure: Callable[[Styled], int] = lambda part: utf16_length(part.text)
    spans: int = 1_000_000
    conversation_pace: Pace = Pace()
    place_pace: Pace = Pace()
    """The pace that all the conversations of one group share."""
    overall_pace: Pace = Pace()
    edit_pace: Pace = Pace()
    """The pace that all edits share, on top of the others."""
    edit_interval: float | None = 1.0
    """Seconds between the first edits of a growing message; None shows finished ones only."""
    typing_interval: float | None = None
    download_bytes: int = 0
    upload_bytes: int = 50 * 2**20
    opens_pages: bool = True
    """False where a file is printed as it is, so that a web page would show as its source."""
    buttons: int = 25
    split_paste: int | None = None
    """A message at least this long may be the first piece of a paste that the client split."""
    command_prefix: str = "/"
    """What people type before a command's name, where the client keeps the slash for itself."""
    command_hyphen: str = "-"
    """What joins the words of a command's name, where a tap would send only the first."""


@frozen
class Attachment:
    """A file that has not been downloaded. `reference` means something only to its channel."""

    reference: str
    name: str
    media_type: str
    size: int = 0


@frozen
class Incoming:
    id: str
    """Unique on its channel, and the same when the platform serves the message again."""
    conversation: str
    sender: str
    sender_name: str
    text: str
    sent_at: float
    pressed: bool = False
    """True for a button press; `text` is then the button's command."""
    attachments: tuple[Attachment, ...] = ()
    album: str | None = None
    """Shared by messages that the sender composed as one."""
    quoted: str = ""
    """Someone's words that this message replies to or forwards. Never read as a command."""
    vouched: bool | None = False
    """The platform's own roles, as the owner configured them, make this sender a member here.

    None while the platform cannot say, and then its last word stands.
    """
    open_place: bool = False
    """The owner's settings have enabled this group already."""
    reply_to: str | None = None
    """The message that this one answers, or that the pressed button is on, as `send` names it.

    It may be anyone's, and is unique only within the conversation's place.
    """
    replied_as: str | None = None
    """What a reply to this message will give as `reply_to`, where that singles it out."""
    edited_at: float | None = None
    """Set when this is a new version of the message with the same `id`."""
    thread: str | None = None
    """For `read_thread`, if it was written under messages that Hydra may not have been given."""


@frozen
class ThreadMessage:
    """An earlier message in a thread, from a person or a bot."""

    id: str
    """In the form of `Incoming.id`."""
    author: str
    text: str
    attachments: tuple[Attachment, ...] = ()
    is_ours: bool = False
    sender: str = ""
    """In the form of `Incoming.sender`, if a person wrote all of it themselves."""


@frozen
class Thread:
    messages: Sequence[ThreadMessage]
    """Oldest first."""
    has_gap: bool = False
    """Some that follow the first message were not read."""


@frozen
class Button:
    """A button under a message.

    Pressing it is the same as typing `command`, which must fit 64 bytes.
    """

    label: str
    command: str

    @property
    def fits(self) -> bool:
        return len(self.command.encode()) <= 64


@frozen
class File:
    name: str
    data: bytes
    is_picture: bool = False
    """Shown in the conversation, where the platform can, rather than offered as a download."""


@frozen
class Outgoing:
    """One message, already fitted to the channel's limits. One with a file has no body."""

    body: Styled
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    notify: bool = False
    growing: bool = False
    """True while further edits are certain to follow."""
    key: str = ""
    """The same on every retry of one send, for platforms that can drop a repeat."""


@frozen
class MenuEntry:
    name: str
    summary: str
    aliases: tuple[str, ...] = ()
    """Other names for the command, which the menu does not list."""
    everyday: bool = True
    """Whether a menu that cannot be searched should list it."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


@frozen
class SetupReport:
    """How a bot is set up, as its platform tells it. All of it is plain text, free of secrets."""

    name: str
    link: str = ""
    """A link that opens a conversation with the bot, or invites it where that has to come first."""
    faults: tuple[str, ...] = ()
    """What keeps some of Hydra from working, each with its fix."""
    notes: tuple[str, ...] = ()
    """Things that may be deliberate, or matter only to some."""


class Listener(Protocol):
    @property
    def menu(self) -> Sequence[MenuEntry]: ...

    def receive(self, message: Incoming) -> None:
        """Store and handle a message. Acknowledge it to the platform only after `stored`.

        From a group, pass on only presses, commands, mentions, and replies to the bot. A command's
        text starts with `/` however it was typed, and the bot's mention is taken out.
        """

    async def stored(self) -> None:
        """Wait until all that has been received is on the disk."""

    def deleted(self, message_id: str) -> None:
        """Someone has deleted the message with this `Incoming.id`, which may be unknown."""

    def unfinished(self) -> Sequence[tuple[str, str]]:
        """The conversation and the `Incoming.id` of the newest few messages that are not answered.

        Where the platform replays no edits or deletions, read these again after a gap.
        """

    def caught_up(self) -> None:
        """The edits and deletions of a gap have been passed on, so what waits can run."""

    def takes_part_in(self, conversation: str) -> bool:
        """Whether Hydra has taken a message there, so that a thread needs no further mention."""

    def vouched(self) -> Sequence[str]:
        """The senders whom the platform's roles admitted when it last said."""

    def lapsed(self, sender: str) -> None:
        """One of those no longer holds such a role."""

    def moved(self, old: str, new: str) -> None:
        """A group has a new id. Both are given as `#place`."""

    def notify_owners(self, notice: str) -> None:
        """Tell the owners, once, of something that they need to change on the platform."""

    def recall(self, name: str) -> Any:
        """What `remember` last stored for this channel under that name, or None."""

    def remember(self, name: str, value: object) -> None:
        """Store a JSON value across restarts. Each call is a commit."""

    def connected(self) -> None:
        """The platform has just answered, with or without messages.

        Call it for each poll or heartbeat too: minutes without it count as a dead connection.
        """


class Channel(Protocol):
    """A connection to one chat platform.

    Calls raise only `ChannelError`, end within a deadline, and leave retrying to the caller.
    """

    @property
    def limits(self) -> Limits: ...

    async def check(self) -> SetupReport:
        """Try the credentials. Changes nothing, and disturbs no other process that is listening."""

    async def listen(self, listener: Listener) -> None:
        """Pass on messages and presses until cancelled. Returning means the user has left."""

    async def send(self, conversation: str, message: Outgoing) -> str:
        """Post a message and return its id. May be called while not listening."""

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        """Replace a message. Unchanged content is not an error."""

    async def delete(self, conversation: str, target: str) -> None: ...

    async def find_leftovers(
        self, conversation: str, before: str, recorded: Container[str]
    ) -> Sequence[str]:
        """Ids that may be of messages with buttons which were sent, though no id came back.

        They follow the last `recorded` message ahead of `before`. Some may be another thread's: an
        id is unique in its place by what follows its last slash.
        """

    async def clear_leftover(self, conversation: str, target: str) -> None:
        """Remove one of those, unless it proves not to be the bot's or to have no buttons."""

    async def show_typing(self, conversation: str) -> None: ...

    async def download(self, attachment: Attachment) -> bytes:
        """Fetch an attachment, refusing one that proves larger than `limits.download_bytes`."""

    async def read_thread(self, thread: str, before: str) -> Thread:
        """The first and the latest messages of an `Incoming.thread`, up to an `Incoming.id`."""

    async def close(self) -> None: ...

"""What a turn carries beyond its columns, typed. It is stored as one JSON object."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass, replace
from typing import Any

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button


@frozen
class Piece:
    """Marks one message of an album, or of a paste that the app split."""

    album: str | None
    glue: str | None
    """For a paste, what goes between this piece and the next."""
    sent_at: float


@frozen
class Target:
    """The session that a message's sender was looking at when they sent it."""

    session: int | None = None
    start: str = ""
    """With no session yet: the same for all the messages that are to share the next one."""
    chosen: bool = False
    """By a reply or a button, rather than by being the conversation's current one."""


@frozen
class FileKinds:
    image: bool = False
    binary: bool = False
    document: bool = False


@frozen
class SavedCard:
    text: str
    buttons: tuple[Button, ...] = ()


@frozen
class TurnDetails:
    # Set when the message comes in.
    messages: tuple[str, ...] = ()
    """The platform's ids of the messages that it was made from."""
    replied_as: str | None = None
    """What a reply to its message gives as `reply_to`."""
    typed_command: str = ""
    """The name of the command that its text followed."""
    thread: str | None = None
    """The thread that it was written in, whose earlier messages it brings along."""
    piece: Piece | None = None
    command: str = ""
    """The name of the async command that the turn runs."""
    pressed: bool = False
    """The command came from a button."""
    commanded: bool = False
    """It was written with /computer, rather than taken for a desktop task."""
    project: str | None = None
    """A project's path, for a turn that must not follow its conversation."""
    granted: tuple[str, ...] = ()
    """Shell commands that an owner lets it run unasked."""
    most_dollars: float = 0
    """It pauses once it has spent this much, if that is less than a turn's usual limit."""
    plan: bool = False
    """The agent is only to plan it."""
    shell: bool = False
    """A member asks for the shell with it."""
    unread_time: str = ""
    """Why /schedule could not read its time. The chat model is asked for a proposal."""
    target: Target | None = None
    names_project: bool = False
    """It begins a task, so a project that it names wins over the conversation's."""
    branch: str = ""
    """The branch of `origin` that its new session starts from, whatever is checked out."""
    run: int | None = None
    """The workflow run that it is a segment of."""

    # Noted while it runs, for when it is run again.
    received: FileKinds | None = None
    """What its attachments turned out to be, once they have been fetched."""
    others_words: bool = False
    """Its thread or its quote brought words that are neither its sender's nor Hydra's."""
    pictures: tuple[str, ...] = ()
    """The names of those that were fetched with an issue."""
    offered: bool = False
    """It has offered what its new session lacks."""
    spoken: int = 0
    """How many characters at the end of its text were transcribed."""
    files_read_in: bool = False
    """Its text files have become part of the message."""
    label: str = ""
    """Its project and session in a few words of Markdown, for all that it shows."""
    edited: bool = False
    """It edited a folder that has no git to tell by."""
    account: str | None = None
    """The agent's closing words about a change that it made."""
    session: int | None = None
    checkpoint: int | None = None
    review: int | None = None
    """With the two above: what a command chose to act on."""
    fix_started: bool = False
    counted: bool = False
    """A budget has counted it, which happens once however often it waits."""
    budget_hold: tuple[str, float] | None = None
    """The budget that held it back, and until when."""
    card: SavedCard | None = None
    """A scheduled task's result card."""

    @property
    def is_plain(self) -> bool:
        """Whether it says nothing but which message the turn came from, and where it goes."""
        came_from = TurnDetails(messages=self.messages, typed_command=self.typed_command)
        return replace(self, replied_as=None, target=None, project=None, label="") == came_from

    def stored(self) -> dict[str, Any]:
        usual = vars(NO_DETAILS)
        values = {
            name: asdict(value) if is_dataclass(type(value)) else value
            for name, value in vars(self).items()
            if value != usual[name]
        }
        if self.card:
            values["card"]["buttons"] = [[*each.values()] for each in values["card"]["buttons"]]
        return {_STORED_AS.get(name, name): value for name, value in values.items()}

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> "TurnDetails":
        if not stored:
            return NO_DETAILS
        values = {_FIELD_FOR.get(key, key): value for key, value in stored.items()}
        typed = {name: read(values[name]) for name, read in _READERS.items() if name in values}
        return TurnDetails(**values | typed)


NO_DETAILS = TurnDetails()
_STORED_AS = {
    "files_read_in": "files read in",
    "fix_started": "fix started",
    "budget_hold": "held by a budget",
}
_FIELD_FOR = {key: name for name, key in _STORED_AS.items()}
_READERS: dict[str, Callable[[Any], Any]] = {
    "piece": lambda value: Piece(**value),
    "target": lambda value: Target(**value),
    "received": lambda value: FileKinds(**value),
    "card": lambda value: SavedCard(value["text"], tuple(Button(*b) for b in value["buttons"])),
    "messages": tuple,
    "pictures": tuple,
    "granted": tuple,
    "budget_hold": tuple,
}

"""What it does to a turn when its sender edits or deletes the message that it came from."""

from collections.abc import Collection
from dataclasses import field

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import channel_of, local_id
from hydra_gateway.base.timing import HOUR, Timing
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Answer, Request
from hydra_gateway.commands.parser import Invocation, parse
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.intake.dispatch import LONGEST_MESSAGE, Dispatch

_TOO_LATE = "I had started on that before your edit. To change course, send `/steer <correction>`."
_IN_PIECES = (
    "Your app split that message, so I cannot use the edit. "
    "Remove it with /queue, and send it again."
)
_STARTS_NOTHING = "An edit starts nothing. Send that as a new message."
_MOST_READ_AGAIN = 10
_HOLD_SECONDS = 4.9  # A turn that waits for longer loses its place.


def command_and_words(text: str) -> tuple[str, str]:
    """The name of a message's command, if it has one, and the rest."""
    parsed = parse(text, COMMANDS)
    return (parsed.name, parsed.arguments) if isinstance(parsed, Invocation) else ("", text)


@frozen
class Edits:
    records: TurnRecords
    turns: Turns
    dispatch: Dispatch
    timing: Timing
    _held: dict[str, list[int]] = field(default_factory=dict, init=False)

    def apply(self, request: Request, key: str, *, is_unheard: bool) -> Answer:
        """Use the new version of a message that still waits. None is ever run a second time.

        `is_unheard` if its first version was not for Hydra, as when a mention was forgotten.
        """
        turn = _made_from(key, self.records.open_in(request.conversation))
        if not turn or turn.sender != request.sender:
            expects_action = is_unheard or request.text.startswith("/")
            is_recent = self.timing.now() - request.sent_at < HOUR
            return _STARTS_NOTHING if expects_action and is_recent else None
        command, words = command_and_words(request.text)
        same_command = command == turn.details.typed_command
        if not _waits(turn):
            # Platforms also report a new link preview as an edit.
            return None if same_command and _says(turn, words) else _TOO_LATE
        is_whole = len(turn.details.messages) == 1
        if not is_whole and not (same_command and turn.attachments):
            return _IN_PIECES
        if not same_command or len(words) > LONGEST_MESSAGE:
            self.turns.stop(turn)
            return self.dispatch.handle(request)
        attachments = request.attachments if is_whole else turn.attachments
        words = words if is_whole else words or turn.text  # An album has one caption.
        if not (words.strip() or attachments or turn.quoted):
            raise TurnError(
                "That edit removed all the text, so the original message stays in the queue."
            )
        if (words, attachments) != (turn.text, turn.attachments):
            self.turns.reword(turn, words, attachments)
        return None

    def withdraw(self, key: str) -> None:
        """Remove a waiting turn whose only message was deleted."""
        turn = _made_from(key, self.records.all_open())
        if turn and _waits(turn) and len(turn.details.messages) == 1:
            self.turns.stop(turn)

    def unfinished(self, channel: str) -> list[tuple[str, str]]:
        return [
            (local_id(turn.address), local_id(key))
            for turn in sorted(self.records.all_open(), key=lambda turn: turn.id)
            for key in turn.details.messages
            if channel_of(key) == channel and not turn.task_id
        ][-_MOST_READ_AGAIN:]

    def hold(self, channels: Collection[str]) -> None:
        """Before a start runs what waits, give its channel a moment to tell of edits."""
        for turn in self.records.all_open():
            channel, is_new = channel_of(turn.address), turn.details.messages and not turn.post_id
            if channel in channels and is_new and _waits(turn) and not turn.wake_at:
                self.records.change(turn, wake_at=self.timing.now() + _HOLD_SECONDS)
                self._held.setdefault(channel, []).append(turn.id)

    def release(self, channel: str) -> None:
        soon = self.timing.now() + _HOLD_SECONDS
        for turn in filter(None, map(self.records.get, self._held.pop(channel, ()))):
            if turn.wake_at and turn.wake_at <= soon:  # Or a budget has put it off since.
                self.records.change(turn, wake_at=None)
                self.turns.advance(turn.conversation)


def _says(turn: Turn, words: str) -> bool:
    """Whether these are its words. An album's other captions, or a transcript, may follow them."""
    if not turn.attachments:
        return words == turn.text
    return not words or f"\n{words}\n" in f"\n{turn.text}\n"


def _made_from(key: str, turns: list[Turn]) -> Turn | None:
    return next((turn for turn in turns if key in turn.details.messages), None)


def _waits(turn: Turn) -> bool:
    has_started = turn.begun or turn.details.received or turn.route is Route.WORKFLOW
    return turn.state in (State.QUEUED, State.HELD) and not has_started

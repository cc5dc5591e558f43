"""What it does to a turn when its sender edits or deletes the message that it came from."""

from dataclasses import dataclass

from hydra_gateway.base.errors import TurnError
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


def command_and_words(text: str) -> tuple[str, str]:
    """The name of a message's command, if it has one, and the rest."""
    parsed = parse(text, COMMANDS)
    return (parsed.name, parsed.arguments) if isinstance(parsed, Invocation) else ("", text)


@dataclass(frozen=True)
class Edits:
    records: TurnRecords
    turns: Turns
    dispatch: Dispatch

    def apply(self, request: Request, key: str) -> Answer:
        """Use the new version of a message that still waits. None is ever run a second time."""
        turn = _made_from(key, self.records.open_in(request.conversation))
        if not turn or turn.sender != request.sender:
            return None
        command, words = command_and_words(request.text)
        same_command = command == turn.details.typed_command
        if not _waits(turn):
            # Platforms also report a new link preview as an edit.
            typed = turn.text[: len(words)] if turn.attachments else turn.text
            return None if same_command and words == typed else _TOO_LATE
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


def _made_from(key: str, turns: list[Turn]) -> Turn | None:
    return next((turn for turn in turns if key in turn.details.messages), None)


def _waits(turn: Turn) -> bool:
    has_started = turn.begun or turn.details.received or turn.route is Route.WORKFLOW
    return turn.state in (State.QUEUED, State.HELD) and not has_started

"""What the chat model can do besides answering: hand over, schedule and remember."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, channel_of, place_of
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.routing import Route, small_talk
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.routing.reminders import asks_for_a_reminder
from hydra_gateway.core.turns.records import Exchange, Turn
from hydra_gateway.core.turns.runner import ROUTES, HandOver
from hydra_gateway.features.chat.provider import Tool, ToolCall
from hydra_gateway.features.memory.note_proposals import NoteProposals

HAND_OVER = "hand_over"
_BLANKS = ("null", "none", "n/a")
_DESTINATIONS = {
    Route.CODE: "work on, or a question about, the user's own code, files or repository",
    Route.COMPUTER: "seeing or operating the user's desktop, its apps or its settings",
}
SCHEDULE = Tool(
    "schedule",
    "Set a reminder or a later task that the user asks for. They confirm it.",
    {
        "text": ("string", "What, without when, in the user's words"),
        "run": ("boolean", "true if you are to do it then, not just remind"),
        "at": ("string", "Local YYYY-MM-DDTHH:MM; the start, if it repeats"),
        "in_minutes": ("number", "Instead of at"),
        "cron": ("string", "5 fields, to repeat"),
        "every_minutes": ("number", "Instead of cron"),
        "until": ("string", "Local end of repeats"),
        "zone": ("string", "IANA name, if the user names a zone"),
    },
)
REMEMBER = Tool(
    "remember",
    "Keep a fact or preference that the user asks you to remember.",
    {"text": ("string", "In the user's words")},
)


@frozen
class ChatTools:
    propose_schedule: Callable[[Turn, Mapping[str, object]], str]
    notes: NoteProposals
    zone_of: Callable[[str], tzinfo]
    timing: Timing

    def situation(self, turn: Turn) -> str:
        """When, where and to whom the model is speaking."""
        now = datetime.fromtimestamp(self.timing.now(), zone := self.zone_of(turn.sender))
        place = "a group" if place_of(turn.address) else "a direct chat"
        who = f"This is {place} on {channel_of(turn.address).capitalize()}, with a Hydra "
        limit = ", who cannot set reminders" if turn.role < Role.MEMBER else ""
        return f"{who}{turn.role.word}{limit}. It is {now:%A %Y-%m-%d %H:%M} in {zone}."

    def offered(self, turn: Turn) -> tuple[Tool, ...]:
        """The tools within the sender's rights. Material sent with no words asks for nothing."""
        if not turn.text.strip():
            return ()
        tools = []
        if routes := _destinations(turn):
            about = "Pass the user's message on, instead of answering it."
            uses = {route.value: _DESTINATIONS[route] for route in routes}
            tools.append(Tool(HAND_OVER, about, {"to": ("string", "")}, uses))
        # Small models call whatever they are offered, even to say hello.
        if not turn.task_id and not small_talk.is_only_social(read(turn.text)):
            tools += [SCHEDULE, REMEMBER] if turn.role >= Role.MEMBER else [REMEMBER]
        return tuple(tools)

    def use(self, call: ToolCall, turn: Turn, history: Sequence[Exchange]) -> str:
        """Carry out a call, and return it as history shows it.

        Raises HandOver, or TurnError to refuse.
        """
        if call.name not in (tool.name for tool in self.offered(turn)):
            raise TurnError("No such tool is offered here.")
        if call.name == HAND_OVER:
            routes = _destinations(turn)  # Garbled JSON still means that this is not for chat.
            raise HandOver(next((to for to in routes if f'"{to}"' in call.arguments), routes[0]))
        given = arguments_of(call)
        if call.name == SCHEDULE.name:
            self.propose_schedule(turn, given)
        elif not isinstance(text := given.get("text"), str):
            raise TurnError("`text` is missing.")
        elif _saw_only_the_sender(turn, history):
            self.notes.keep(turn, text.strip())
        else:
            self.notes.propose(turn, text.strip())
        return f"/{call.name} {json.dumps(given, ensure_ascii=False)}"


def arguments_of(call: ToolCall) -> Mapping[str, object]:
    """The call's arguments, without the unused ones that models fill with blanks."""
    with suppress(ValueError, RecursionError):
        given, _ = json.JSONDecoder(strict=False).raw_decode(call.arguments.strip())
        given = json.loads(given) if isinstance(given, str) else given  # Encoded twice.
        if isinstance(given, dict):
            return {k: v for k, v in given.items() if v and str(v).lower() not in _BLANKS}
    raise TurnError("The arguments are not a JSON object.")


def _destinations(turn: Turn) -> list[Route]:
    if turn.task_id and asks_for_a_reminder(turn.text):
        return []  # Its time has come, and a reminder only reminds.
    return [to for to in _DESTINATIONS if turn.unsure and turn.role >= ROUTES[to].role]


def _saw_only_the_sender(turn: Turn, history: Sequence[Exchange]) -> bool:
    """Whether nothing but the sender's own words can have led the model to a call."""
    if turn.quoted or turn.attachments or place_of(turn.address):
        return False
    return all(past.route is Route.CHAT and "<quote>" not in past.text for past in history)

"""What a command is. Help, the platforms' menus and the access check all read these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from hydra_channels.protocol import Attachment
from hydra_gateway.delivery.post import Reply
from hydra_gateway.identity import Role
from hydra_gateway.routing import Route
from hydra_gateway.turns.records import Turn

Handler = TypeVar("Handler", bound=Callable[..., Reply | str | None])
_AROUND_A_WORD = "\"'“”‘’„`<>,"


class UsageError(Exception):
    """The arguments do not fit. Intake answers with the command's usage."""


@dataclass(frozen=True)
class Request:
    conversation: str
    sender: str
    role: Role
    text: str
    """After the command's name, exactly as typed."""
    sent_at: float
    pressed: bool = False
    attachments: tuple[Attachment, ...] = ()

    def words(self, least: int = 0, most: int = 0) -> list[str]:
        """The arguments as syntax, without the quotes that a phone or a paste puts round them."""
        words = [bare for word in self.text.split() if (bare := word.strip(_AROUND_A_WORD))]
        if not least <= len(words) <= max(least, most):
            raise UsageError
        return words

    def as_turn(self, route: Route | None = None, *, aside: bool = False) -> Turn:
        if not self.text.strip() and not self.attachments:
            raise UsageError
        who = (self.conversation, self.sender, self.role)
        return Turn(*who, self.text, self.sent_at, self.attachments, route, aside)


def number(word: str) -> int:
    digits = word.removeprefix("#")
    if not digits.isdecimal() or len(digits) > 15:
        raise UsageError
    return int(digits)


@dataclass(frozen=True)
class Command:
    name: str
    usage: str
    summary: str
    role: Role
    handler: Callable[..., Reply | str | None]
    everyday: bool

    @property
    def synopsis(self) -> str:
        return f"/{self.name} {self.usage}".strip()


COMMANDS: dict[str, Command] = {}
"""By name and by alias."""


def command(
    name: str,
    usage: str = "",
    *,
    summary: str,
    role: Role,
    everyday: bool = False,
    aliases: tuple[str, ...] = (),
) -> Callable[[Handler], Handler]:
    """Declare a command. Its handler names the parts it needs, and its docstring is its help.

    It runs inside the transaction that takes in the message, so it acts exactly once.
    """

    def register(handler: Handler) -> Handler:
        for each in (name, *aliases):
            assert each not in COMMANDS, each
            COMMANDS[each] = Command(name, usage, summary, role, handler, everyday)
        return handler

    return register


def commands_for(role: Role) -> list[Command]:
    allowed = (each for name, each in COMMANDS.items() if name == each.name and role >= each.role)
    return sorted(allowed, key=lambda each: (not each.everyday, each.name))

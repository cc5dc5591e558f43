"""What a command is. Help, the platforms' menus and the access check all read these."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from importlib import import_module
from typing import Any, TypeVar

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Attachment
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.imports import need
from hydra_gateway.commands.index import MODULES
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import NO_DETAILS, TurnDetails
from hydra_gateway.core.turns.records import Turn, TurnRecords

Answer = Reply | str | None
Handler = TypeVar("Handler", bound=Callable[..., Answer | Awaitable[Answer]])
_AROUND_A_WORD = "\"'“”‘’„`<>,"


class UsageError(Exception):
    """The arguments do not fit. Intake answers with the command's usage."""


@frozen
class Request:
    conversation: str
    address: str
    sender: str
    role: Role
    text: str
    """After the command's name, exactly as typed."""
    sent_at: float
    pressed: bool = False
    attachments: tuple[Attachment, ...] = ()
    quoted: str = ""
    vouched: bool = False
    accounts: Sequence[str] = ()
    """The sender's own, on every linked app."""
    task_id: int | None = None
    """The scheduled task that sent it."""
    wake_at: float | None = None
    details: TurnDetails = NO_DETAILS
    """With `wake_at`, for the turn that it becomes."""
    reply_to: str | None = None
    """The platform's id of the message that it answers, or that its button is on."""
    replied_decision: int | None = None

    @property
    def is_direct(self) -> bool:
        return not place_of(self.address)

    @property
    def chosen_session(self) -> int | None:
        """The one whose message it answers, or whose button it is."""
        target = self.details.target
        return target.session if target and target.chosen else None

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.attachments or self.quoted)

    def outranks(self, records: TurnRecords) -> bool:
        """Whether the sender may reset or redirect the work here: never a higher role's."""
        return self.is_direct or self.role >= records.highest_role(self.conversation)

    def must_outrank(self, records: TurnRecords) -> None:
        if not self.outranks(records):
            raise TurnError("Others have work here, so only an owner can do that.")

    def may_change(self, turn: Turn) -> bool:
        """Whether the turn is the sender's own, from any linked app, and not of a higher role."""
        if self.role is Role.OWNER or turn.sender == self.sender:
            return True
        return self.is_direct and turn.role <= self.role

    def words(self, least: int = 0, most: int = 0) -> list[str]:
        """The arguments as syntax, without the quotes that a phone or a paste puts round them."""
        words = [bare for word in self.text.split() if (bare := word.strip(_AROUND_A_WORD))]
        if not least <= len(words) <= max(least, most):
            raise UsageError
        return words

    def leading(self, choices: Collection[str]) -> tuple[str | None, str]:
        """The first word, if it is one of these, and the prose that is left."""
        first, *rest = self.text.split(maxsplit=1) or [""]
        word = first.strip(_AROUND_A_WORD + ":.").lower()
        return (word, "".join(rest).strip()) if word in choices else (None, self.text.strip())

    def numbers(self, most: int) -> list[int]:
        """What a button adds to say which session or checkpoint it belongs to."""
        return [number(word) for word in self.words(most=most)]

    def as_turn(self, route: Route | None = None, *, aside: bool = False) -> Turn:
        if self.is_empty:
            raise UsageError
        who = (self.conversation, self.address, self.sender, self.role)
        return Turn(
            *who,
            self.text,
            self.sent_at,
            self.attachments,
            route,
            aside or bool(self.task_id),
            self.quoted,
            self.vouched,
            details=self.details,
            wake_at=self.wake_at,
            task_id=self.task_id,
        )


def number(word: str) -> int:
    digits = word.removeprefix("#")
    if not digits.isdecimal() or len(digits) > 15:
        raise UsageError
    return int(digits)


class AsTask(Enum):
    """Whether a command makes sense at a later time, with nobody watching."""

    NEVER = auto()
    BARE = auto()
    """Only with no arguments, where it just shows something."""
    ALWAYS = auto()


@frozen
class Command:
    name: str
    usage: str
    summary: str
    role: Role
    handler: Callable[..., Any]
    everyday: bool
    private: bool
    """Its answer is not for a group to read."""
    as_task: AsTask
    calls_a_model: bool
    """So that budgets apply. One that only submits a turn does not."""
    reads_files: bool
    """So that a session which has given up its worktree gets it back first."""
    widens_access: Callable[[list[str]], bool]
    """Whether, with these words after it, it lets someone in or lifts a limit."""
    for_owners: Callable[[list[str]], bool]
    """Whether, with these words after it, it needs an owner."""

    def refusal(self, request: Request) -> str | None:
        if request.role < self.role:
            return f"/{self.name} is for {self.role.word}s, and you are a {request.role.word}."
        if request.role < Role.OWNER and self.for_owners(request.text.lower().split()):
            return f"That use of /{self.name} is for owners, and you are a {request.role.word}."
        if self.private and not request.is_direct:
            return f"Send /{self.name} to me in a direct message."
        return None

    @property
    def misuse(self) -> TurnError:
        return TurnError(f"Use it like this: {code(self.synopsis)}")

    @property
    def synopsis(self) -> str:
        return f"/{self.name} {self.usage}".strip()


def as_command_turn(command: Command, request: Request) -> Turn:
    who = (request.conversation, request.address, request.sender, request.role)
    details = TurnDetails(
        command=command.name, pressed=request.pressed, target=request.details.target
    )
    what = (request.text, request.sent_at, (), Route.COMMAND)
    return Turn(
        *who,
        *what,
        aside=True,
        vouched=request.vouched,
        details=details,
        task_id=request.task_id,
    )


DECLARED: dict[str, Command] = {}
"""Those of the modules that have been imported so far."""


class _Commands(Mapping[str, Command]):
    def __getitem__(self, name: str) -> Command:
        # No later message may overtake a change of who is let in.
        (import_module if MODULES[name] == MODULES["revoke"] else need)(MODULES[name])
        return DECLARED[name]

    def __contains__(self, name: object) -> bool:
        return name in MODULES

    def __iter__(self) -> Iterator[str]:
        return iter(MODULES)

    def __len__(self) -> int:
        return len(MODULES)


COMMANDS = _Commands()
"""By name and by alias. A command's module is imported when it is first looked up."""


def command(
    name: str,
    usage: str = "",
    *,
    summary: str,
    role: Role,
    everyday: bool = False,
    private: bool = False,
    as_task: AsTask = AsTask.NEVER,
    calls_a_model: bool = False,
    reads_files: bool = False,
    widens_access: Callable[[list[str]], bool] = lambda words: False,
    for_owners: Callable[[list[str]], bool] = lambda words: False,
    aliases: tuple[str, ...] = (),
) -> Callable[[Handler], Handler]:
    """Declare a command. Its handler names the parts it needs, and its docstring is its help.

    A plain handler runs inside the transaction that takes in the message, so it acts exactly once.
    An async one runs as a turn beside the queue, gets `Progress`, and is run again after a question
    or a crash.
    """

    def register(handler: Handler) -> Handler:
        for each in (name, *aliases):
            assert each not in DECLARED, each
            DECLARED[each] = Command(
                name,
                usage,
                summary,
                role,
                handler,
                everyday,
                private,
                as_task,
                calls_a_model,
                reads_files,
                widens_access,
                for_owners,
            )
        return handler

    return register


def commands_for(role: Role) -> list[Command]:
    allowed = (each for name, each in COMMANDS.items() if name == each.name and role >= each.role)
    return sorted(allowed, key=lambda each: (not each.everyday, each.name))

"""What every source of chat answers provides."""

from base64 import b64encode
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import field
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.core.turns.progress import Progress


class Picture(NamedTuple):
    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()


class Message(NamedTuple):
    speaker: Literal["user", "assistant"]
    text: str
    images: tuple[Picture, ...] = ()


@frozen
class Tool:
    name: str
    description: str
    fields: Mapping[str, tuple[str, str]]
    """Each argument's JSON type and meaning. Only the first is required."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """For a tool with one argument: the values that it takes, and what each is for."""

    @property
    def schema(self) -> dict[str, object]:
        uses = " ".join(f"{name}: {use}." for name, use in self.choices.items())
        among = {"enum": list(self.choices)} if self.choices else {}
        properties = {
            name: {"type": kind, "description": about or uses, **among}
            for name, (kind, about) in self.fields.items()
        }
        return {"type": "object", "properties": properties, "required": list(self.fields)[:1]}


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """JSON, as the model wrote it."""


@frozen
class ChatRequest:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    model: str = ""
    """In place of the provider's own."""
    before_sending: Callable[[], None] = lambda: None
    """A provider calls this last thing before each request leaves, and lets its errors pass."""


class Remedy(Enum):
    WAIT = auto()
    REFRESH = auto()
    """The credentials need renewing."""
    SHRINK = auto()
    """The request was too much: too long, or it had tools."""
    STOP = auto()


class ChatError(Exception):
    """A provider failed.

    The text is one plain line, and may be shortened; `advice`, which follows it, never is.
    """

    def __init__(
        self, remedy: Remedy, reason: str, wait: float | None = None, advice: str = ""
    ) -> None:
        super().__init__(reason)
        self.remedy, self.wait, self.advice = remedy, wait, advice


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def has_tools(self) -> bool: ...

    @property
    def role(self) -> Role:
        """The lowest role that it serves."""

    @property
    def available(self) -> bool:
        """Whether it has its credentials. Read on every turn, since a login changes it."""

    def stream(
        self, request: ChatRequest, progress: Progress
    ) -> AsyncGenerator[str | ToolCall, None]:
        """Yield text, and then any tool calls. Raises ChatError.

        Tokens, and the cost where the server gives it, go to `progress.spend`.
        """

    async def close(self) -> None: ...

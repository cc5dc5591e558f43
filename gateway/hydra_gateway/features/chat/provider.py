"""What every source of chat answers provides."""

from base64 import b64encode
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol

from hydra_gateway.base.identity import Role
from hydra_gateway.core.routing import Route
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


@dataclass(frozen=True)
class ChatRequest:
    system: str
    messages: tuple[Message, ...]
    hand_over_to: tuple[Route, ...] = ()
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

    def stream(self, request: ChatRequest, progress: Progress) -> AsyncGenerator[str | Route, None]:
        """Yield text, or the route that the model handed over to. Raises ChatError.

        Tokens, and the cost where the server gives it, go to `progress.spend`.
        """

    async def close(self) -> None: ...

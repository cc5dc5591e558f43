"""What every source of chat answers provides."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol

from hydra_gateway.routing import Route
from hydra_gateway.turns.progress import Progress


class Message(NamedTuple):
    speaker: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class ChatRequest:
    system: str
    messages: tuple[Message, ...]
    hand_over_to: tuple[Route, ...] = ()


class Remedy(Enum):
    WAIT = auto()
    REFRESH = auto()
    """The credentials need renewing."""
    SHRINK = auto()
    """The request was too much: too long, or it had tools."""
    STOP = auto()


class ChatError(Exception):
    """The text is one plain line."""

    def __init__(self, remedy: Remedy, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.remedy, self.wait = remedy, wait


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def has_tools(self) -> bool: ...

    def stream(self, request: ChatRequest, progress: Progress) -> AsyncGenerator[str | Route, None]:
        """Yield text, or the route that the model handed over to. Raises ChatError."""

    async def close(self) -> None: ...

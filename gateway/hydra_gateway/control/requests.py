"""What can be asked over the socket. Wiring adds a handler under each name."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any


class Refusal(Exception):
    """The client prints the text."""


@dataclass(frozen=True)
class Call:
    arguments: Mapping[str, Any]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    """With `reader`, for a handler that holds a longer exchange before it returns."""

    def text(self, name: str) -> str:
        if not isinstance(value := self.arguments.get(name, ""), str):
            raise Refusal(f"The argument {name} must be text.")
        return value


@dataclass(frozen=True)
class Handler:
    answer: Callable[[Call], Awaitable[Mapping[str, object]]]
    open_to_agents: bool = False
    """Whether a process that Hydra started may ask."""


class Requests(dict[str, Handler]):
    def __init__(self) -> None:
        """Filled in while Hydra is wired."""

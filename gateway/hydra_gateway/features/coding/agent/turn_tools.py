"""What a coding turn's tools work with, and the tools that search and add to its memory."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.sandbox.tools import SandboxTools
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.memory.search import Search
from hydra_gateway.tools.agents.events import Action, ToolRequest
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    Tools,
    define,
    text_argument,
)

_MOST_HITS = 12
_SEARCH = define(
    "Search this chat's earlier messages, answers and notes, also those of other sessions.",
    1,
    words=("string", "All must occur. Put a phrase in quotes"),
)


@frozen
class TurnContext:
    """The session and the turn that a tool acts for. The turn has the asker's role."""

    place: Workplace
    progress: Progress
    sandbox_tools: SandboxTools | None
    decide: Callable[[ToolRequest], Awaitable[bool]]
    tool_seconds: float | None
    """How long the agent waits for a tool's result, if it has a limit."""

    async def read_file(self, path: str, most: int) -> bytes:
        """A file that the agent itself could read, or an owner lets it. Raises ToolFailed."""
        if self.sandbox_tools:
            data = await self.sandbox_tools.read_bytes(path, most + 1)
        else:
            real = Path(os.path.realpath(self.place.directory / path))
            if not await self.decide(ToolRequest("", Action.READ, "send", paths=(str(real),))):
                raise ToolFailed("The user has not allowed that file to be read.")
            data = await asyncio.to_thread(_read_plain_file, real, most + 1)
        if len(data) > most:
            raise ToolFailed(f"{path} is over {most // 2**20} MB.")
        return data


ToolSource = Callable[[TurnContext], Tools]
"""Gives a turn some of its tools. Their definitions should seldom differ from turn to turn."""


@contextmanager
def refusals_for_the_model() -> Iterator[None]:
    try:
        yield
    except TurnError as error:
        raise ToolFailed(str(error)) from None


def search_tool(index: Search, context: TurnContext) -> Tools:
    async def search(arguments: Mapping[str, Any]) -> ToolResult:
        turn, words = context.progress.turn, text_argument(arguments, "words", 1000)
        with refusals_for_the_model():
            # The words of a lower role must not steer an agent that acts with a higher one's.
            hits = index.find(turn.conversation, words, _MOST_HITS, turn.role)
        found = (
            f"{datetime.fromtimestamp(hit.at, UTC):%Y-%m-%d %H:%M} UTC, "
            + (f"note: {hit.asked}" if hit.is_note else f"user: {hit.asked}\nanswer: {hit.answer}")
            for hit in hits
            if hit.is_note or (hit.at, hit.answer) != (turn.sent_at, "")
        )
        return ToolResult("\n\n".join(found) or "Nothing has all of those words.")

    return {"search": AgentTool(_SEARCH, search)}


def _read_plain_file(path: Path, most: int) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise ToolFailed(f"{path}: {error.strerror}.") from None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise ToolFailed(f"{path} is not a plain file.")
    with os.fdopen(descriptor, "rb") as file:
        return file.read(most)

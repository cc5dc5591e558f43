"""Tools that Hydra runs for an agent, in place of the agent's own or beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol


class ToolFailed(Exception):
    """The call did nothing. The text is for the model, and says what to do instead."""


@dataclass(frozen=True)
class ToolDefinition:
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    """At most 45,000 bytes and 1,900 lines: OpenCode would save more where no sandbox reads it."""
    attachments: tuple[tuple[str, bytes], ...] = ()
    """Pictures and PDFs, each with its media type."""


class Toolbox(Protocol):
    """For one prompt, its sub-agents included. Calls may overlap."""

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Any error but ToolFailed ends the prompt, and is raised from it."""

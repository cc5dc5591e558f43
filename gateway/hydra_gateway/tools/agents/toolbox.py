"""Tools that Hydra runs for an agent, in place of the agent's own or beside them."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

from hydra_channels.frozen import frozen


class ToolFailed(Exception):
    """The call did nothing. The text is for the model, and says what to do instead."""


@frozen
class ToolDefinition:
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema."""


@frozen
class ToolResult:
    text: str
    """At most 45,000 bytes and 1,900 lines: OpenCode would save more where no sandbox reads it."""
    attachments: tuple[tuple[str, bytes], ...] = ()
    """Pictures and PDFs, each with its media type."""
    is_final: bool = False
    """OpenCode's prompt then ends, without the model call that would only say so."""


@frozen
class AgentTool:
    """A tool of the `hydra` MCP server. It runs unasked, in any mode."""

    definition: ToolDefinition
    run: Callable[[Mapping[str, Any]], Awaitable[ToolResult]]
    """Given the model's arguments, unchecked. Any error but ToolFailed ends the prompt."""
    shows_a_card: bool = False


Tools = Mapping[str, AgentTool]
NO_TOOLS: Tools = {}


def define(description: str, required: int, **parameters: tuple[str, str]) -> ToolDefinition:
    """Each parameter is a JSON type and a description. The first `required` are required.

    An array is one of strings.
    """
    properties: dict[str, object] = {
        name: {"type": kind, "description": text}
        | ({"items": {"type": "string"}} if kind == "array" else {})
        for name, (kind, text) in parameters.items()
    }
    schema = {"type": "object", "properties": properties, "required": [*parameters][:required]}
    return ToolDefinition(description, schema)


def text_argument(arguments: Mapping[str, Any], name: str, longest: int, least: int = 1) -> str:
    value = arguments.get(name) or ""
    if not isinstance(value, str) or "\0" in value or not least <= len(value.strip()) <= longest:
        raise ToolFailed(f"Give `{name}` as text of {least} to {longest:,} characters.")
    return value.strip().encode(errors="replace").decode()


class Toolbox(Protocol):
    """An agent's shell and file tools, for one prompt and its sub-agents. Calls may overlap."""

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Any error but ToolFailed ends the prompt, and is raised from it."""

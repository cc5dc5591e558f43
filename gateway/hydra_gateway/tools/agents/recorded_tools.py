"""Recording what an agent ran and saw, so that evidence does not rest on its word."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hydra_gateway.core.turns.records import clipped
from hydra_gateway.tools.agents.toolbox import AgentTool, Toolbox, ToolResult

_LONGEST_OUTPUT = 2000


@dataclass
class RecordedTools:
    """A toolbox that notes each command with its output, and keeps the last picture."""

    tools: Toolbox
    note: Callable[[str], None]
    picture: bytes = b""

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        result = await self.tools.call(tool, arguments)
        if tool == "bash":
            self.note(f"$ {arguments['command']}\n{clipped(result.text, _LONGEST_OUTPUT)}")
        return result

    def watching(self, tools: Mapping[str, AgentTool]) -> dict[str, AgentTool]:
        async def run(name: str, arguments: Mapping[str, Any]) -> ToolResult:
            result = await tools[name].run(arguments)
            self.note(f"{name}: {clipped(result.text, _LONGEST_OUTPUT)}")
            self.picture = dict(result.attachments).get("image/png", self.picture)
            return result

        return {name: replace(tool, run=partial(run, name)) for name, tool in tools.items()}

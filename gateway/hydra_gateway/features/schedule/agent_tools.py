"""The chat model's `schedule` and `remember`, for a coding agent. Each is kept only on a tap."""

from collections.abc import Mapping
from typing import Any

from hydra_gateway.features.chat.tools import REMEMBER, SCHEDULE
from hydra_gateway.features.coding.agent.turn_tools import TurnContext, refusals_for_the_model
from hydra_gateway.features.memory.note_proposals import NoteProposals
from hydra_gateway.features.memory.notes import LONGEST_NOTE
from hydra_gateway.features.schedule.proposals import LONGEST_PROPOSAL, ScheduleProposals
from hydra_gateway.features.schedule.zones import Zones
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolDefinition,
    ToolResult,
    Tools,
    text_argument,
)

_SHOWN = "The user has been shown this, and it is kept only if they tap it:"


def proposal_tools(
    schedules: ScheduleProposals, notes: NoteProposals, zones: Zones, context: TurnContext
) -> Tools:
    progress = context.progress

    async def schedule(arguments: Mapping[str, Any]) -> ToolResult:
        given = {name: value for name, value in arguments.items() if value}
        if str(given.get("run")).lower() == "true":
            text = text_argument(given, "text", LONGEST_PROPOSAL)
            given["text"] = text if text.startswith("/") else f"/code {text}"
        with refusals_for_the_model():
            return ToolResult(f"{_SHOWN} {schedules.propose(progress.turn, given)}")

    async def remember(arguments: Mapping[str, Any]) -> ToolResult:
        with refusals_for_the_model():
            notes.propose(progress.turn, text := text_argument(arguments, "text", LONGEST_NOTE))
        return ToolResult(f"{_SHOWN} {text}")

    if progress.turn.task_id:
        return {}
    about = f"{SCHEDULE.description} Local time is that of {zones.of(progress.turn.sender)}."
    return {
        SCHEDULE.name: AgentTool(ToolDefinition(about, SCHEDULE.schema), schedule),
        REMEMBER.name: AgentTool(ToolDefinition(REMEMBER.description, REMEMBER.schema), remember),
    }

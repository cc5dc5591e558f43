"""The vision budget."""

from hydra_channels.quoting import escape
from hydra_gateway.chat.vision_budget import VisionBudget
from hydra_gateway.commands.declaration import AsTask, command
from hydra_gateway.identity import Role


@command(
    "vision-usage",
    summary="Show how much of today's vision budget is used",
    role=Role.GUEST,
    as_task=AsTask.ALWAYS,
)
def vision_usage(budget: VisionBudget) -> str:
    """Every request with a picture counts: from anyone, follow-ups and screenshots included."""
    return escape(budget.report()) + (" It starts again at midnight." if budget.limit else "")

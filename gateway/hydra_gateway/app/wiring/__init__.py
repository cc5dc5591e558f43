"""Builds every part, and nothing else. Each module here wires one area."""

from collections.abc import Mapping

from hydra_channels.protocol import Channel
from hydra_gateway.app.wiring import (
    analysis,
    anticipation,
    budgets,
    chat,
    coding,
    control,
    core,
    desktop,
    memory,
    missions,
    schedule,
    workflows,
)
from hydra_gateway.base.services import Services
from hydra_gateway.core.turns.runner import Runners


def wire(parts: Services, channels: Mapping[str, Channel]) -> None:
    """`parts` starts with the settings, the database, the redactor, the timing and the lifetime."""
    parts.build(Runners)
    core.wire(parts, channels)
    for area in (memory, analysis, coding, chat, desktop, schedule, workflows, missions):
        area.wire(parts)
    anticipation.wire(parts)
    budgets.wire(parts)
    control.wire(parts)

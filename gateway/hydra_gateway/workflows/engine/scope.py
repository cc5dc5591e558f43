"""What a run, or a part of one, gives each of its steps: a budget, tools and a place."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.core.decisions import Option
from hydra_gateway.tools.agents.toolbox import AgentTool
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.copies import Copies
from hydra_gateway.workflows.engine.model_assignments import ModelAssignments
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.engine.workspace import RunWorkspace
from hydra_gateway.workflows.lifecycle import Halt

_LOW = 0.8


@frozen
class RunBudget:
    segment: RunSegment
    prefix: str = ""
    share: float = 1
    """The fraction of the whole run's limits that it may use."""
    within: "RunBudget | None" = None

    def admit(self) -> bool:
        """Parks the run if this is spent. Otherwise says whether it is running low."""
        is_low = self.within.admit() if self.within else False
        whole = self.segment.record.limits
        limits = whole.share(self.share)
        used = self.segment.trace.used(self.segment.id, self.prefix)
        whose = f"The share of {escape(self.prefix.rstrip('/'))}" if self.prefix else "The budget"
        if (fullness := limits.fullness(used)) >= 1:
            raised = whole.raised(used, self.share)
            raise Halt(
                f"{whose} is used up: {escape(limits.against(used))}. Finished work is kept. "
                f"Shall I raise the run's budget to {escape(str(raised))}?",
                (Option("raise", "Raise and go on"),),
                details={"limits": raised},
            )
        if fullness >= _LOW:
            self.segment.tell_once(
                f"low/{self.prefix}{'-'.join(map(str, whole))}",
                f"{whose} is at {fullness:.0%}: {escape(limits.against(used))}. "
                "From now on, only verifying steps keep their tier.",
            )
        return is_low or fullness >= _LOW

    def seconds_left(self) -> float:
        used = self.segment.trace.used(self.segment.id, self.prefix)
        own = (self.segment.record.limits.minutes * self.share - used.minutes) * MINUTE
        return min(own, self.within.seconds_left()) if self.within else own


@frozen
class Tools:
    """What a role may use beyond the project's files. Other tools ask an owner each time."""

    audience: str = ""
    """Whose they are. Roles with none get no tools but those for files."""
    servers: Sequence[Any] = ()
    """MCP servers, as ACP describes them."""
    unasked: frozenset[str] = frozenset()
    own: Mapping[str, AgentTool] = field(default_factory=dict)
    """Those that Hydra runs itself, unasked."""


@frozen
class Scope:
    uses: RunDependencies
    segment: RunSegment
    assignments: ModelAssignments
    workspace: RunWorkspace
    copies: Copies
    slots: asyncio.Semaphore
    budget: RunBudget
    prompt_context: tuple[str, ...] = ()
    tools: Tools = Tools()
    screened: bool = False
    """The workflow passes on instructions and attached texts itself, with their secrets masked."""

"""Holding a run, or a part of one, to its budget."""

from dataclasses import dataclass

from hydra_channels.escapes import escape
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.core.decisions import Option
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.lifecycle import Halt

_LOW = 0.8


@dataclass(frozen=True)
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
                f"Raise the run's budget to {escape(str(raised))}?",
                (Option("raise", "Raise and go on"),),
                details={"limits": raised},
            )
        if fullness >= _LOW:
            self.segment.tell_once(
                f"low/{self.prefix}{'-'.join(map(str, whole))}",
                f"{whose} is at {fullness:.0%}: {escape(limits.against(used))}. "
                "Roles that do not verify drop a tier.",
            )
        return is_low or fullness >= _LOW

    def seconds_left(self) -> float:
        used = self.segment.trace.used(self.segment.id, self.prefix)
        own = (self.segment.record.limits.minutes * self.share - used.minutes) * MINUTE
        return min(own, self.within.seconds_left()) if self.within else own

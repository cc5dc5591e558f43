"""One attempt: a part of the run that has a worktree and a model of its own."""

from copy import copy
from dataclasses import replace
from typing import Any

from hydra_gateway.base.errors import TurnError
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.model_offers import Offer
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.engine.workspace import RunWorkspace, Write
from hydra_gateway.workflows.records import RunRecord

WRITE = "write"


class _Segment(RunSegment):
    """The run's own, but for the session and the base in its row."""

    def __init__(self, whole: RunSegment, **own: Any) -> None:
        vars(self).update(vars(whole))  # They share one progress message.
        self._own, self.remark = own, ""

    @property
    def record(self) -> RunRecord:
        return replace(super().record, **self._own)

    def change(self, **changes: Any) -> None:
        self._own |= changes


class _Workspace(RunWorkspace):
    def __init__(self, whole: RunWorkspace, segment: RunSegment, key: str) -> None:
        vars(self).update(vars(whole))  # They share its lock, so worktrees are made one at a time.
        self.segment, self._key = segment, key

    def present(self) -> Workplace:
        if not (place := super().present()):
            raise TurnError("That attempt's worktree has been removed.")
        return place

    def writes(self) -> list[Write]:
        step = self.segment.records.step(self.segment.id, self._key)
        return (
            [Write(step.details["before"], step.details["after"])] if step and step.finished else []
        )


def with_model(run: Run, offer: Offer) -> Run:
    """No other model takes over from it, since the owner is told whose work is whose."""
    (assignments := copy(run.assignments)).assign(offer, *Tier)
    return replace(run, ask_step=replace(run.ask_step, assignments=assignments))


def in_worktree(part: Run, session_id: int, base: str) -> Run:
    segment = _Segment(part.segment, session_id=session_id, base=base)
    workspace = _Workspace(part.workspace, segment, part.prefix + WRITE)
    writers = replace(part.ask_step.writers, segment=segment, workspace=workspace)
    ask_step = replace(part.ask_step, workspace=workspace, writers=writers)
    return replace(part, segment=segment, workspace=workspace, ask_step=ask_step)

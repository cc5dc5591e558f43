"""What a draft has come to so far. Its prompts and its card are both made from this."""

from dataclasses import dataclass, field

from hydra_gateway.workflows.draft.outputs import Review
from hydra_gateway.workflows.draft.survey import Inspection, Survey
from hydra_gateway.workflows.engine.check_step import Verification
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.workspace import Change


@dataclass(frozen=True)
class Done:
    tier: Tier
    """The tier that did it. A low budget may have lowered the one that was asked for."""
    text: str
    question: str
    """A reader's."""
    commit: str
    """A writer's."""


@dataclass(frozen=True)
class Evidence:
    change: Change
    check: Verification | None = None
    """None if no file changed."""
    inspection: Inspection = Inspection()  # noqa: RUF009


@dataclass
class DraftState:
    request: str
    mode: str
    survey: Survey
    tests: Verification | None = None
    """The check, where the task asked for it before any change."""
    facts: list[Done] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)
    drafts: list[Done] = field(default_factory=list)
    failure: str = ""
    """Why a drafter did not finish, in Markdown."""
    failed_on: Tier | None = None
    evidence: Evidence | None = None
    review: Review | None = None
    redone: Done | None = None

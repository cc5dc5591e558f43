"""What a draft has come to so far, and what each of its roles is told of that."""

from dataclasses import dataclass, field

from hydra_channels.escapes import block
from hydra_gateway.workflows.draft.outputs import Job, Review
from hydra_gateway.workflows.draft.survey import Inspection, Survey, named
from hydra_gateway.workflows.engine.check_step import Verification
from hydra_gateway.workflows.engine.documents import listed
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.workspace import Change

_MOST_FINDINGS = 40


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


def for_reader(state: DraftState, job: Job, material: str) -> str:
    return _joined(
        _task_context(state),
        _section("What Hydra gathered for you", material and block(material)),
        _section("Your part of it", job.brief),
    )


def for_drafter(state: DraftState, job: Job) -> str:
    return _joined(
        _task_context(state),
        _findings(state),
        _section("Already done by others", listed(each.text for each in state.drafts)),
        _section("Your part of it", job.brief),
    )


def for_reviewer(state: DraftState) -> str:
    assert state.evidence
    return _joined(
        _section("The user's task", state.request),
        _section(
            "Questions in it that are already answered", listed(f.question for f in state.facts)
        ),
        _section("The drafters' own account", listed(each.text for each in state.drafts)),
        _evidence(state.evidence),
    )


def for_redo(state: DraftState) -> str:
    problems = state.review.problems if state.review else ()
    failed = "It was set aside, so none of its edits are in your folder. Do what is left."
    return _joined(
        _task_context(state),
        _findings(state),
        _section("What was drafted", listed(each.text for each in state.drafts)),
        _evidence(state.evidence) if state.evidence else "",
        _section("Why the reviewer turned it down", listed(problems)),
        _section("A drafter did not finish", state.failure and failed),
    )


def _task_context(state: DraftState) -> str:
    return _joined(
        _section("The user's task", state.request),
        _section("Where a scout would start (it may have missed some)", listed(state.survey.lines)),
    )


def _findings(state: DraftState) -> str:
    facts = (f"{each.question}\n{each.text}" for each in state.facts)
    return _joined(
        _section("What others have found out", "\n\n".join(facts)),
        _section("The check, before any change", state.tests.evidence if state.tests else ""),
    )


def _evidence(evidence: Evidence) -> str:
    """The evidence for a prompt. Sentinel and guard appear only with a flag or a high risk."""
    if not evidence.check:
        return _section("The diff", "No file was changed.")
    found, change = evidence.inspection, evidence.change
    return _joined(
        _section("The project's check", evidence.check.evidence),
        _section("Tests that cover the changed files", named(found.tests)),
        _section("Flags raised by static checks", listed(found.findings[:_MOST_FINDINGS])),
        _section("Changed files that many others import", listed(found.risky)),
        _section(f"The diff ({change.totals})", block(change.patch, "diff")),
    )


def _section(heading: str, text: str) -> str:
    return f"## {heading}\n\n{text.lstrip()}" if text else ""


def _joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))

"""What a draft has come to so far, and what each of its roles is told of that."""

from dataclasses import dataclass, field

from hydra_channels.escapes import block
from hydra_channels.frozen import frozen
from hydra_gateway.workflows.draft import AGGRESSIVE, BALANCED, CONSERVATIVE
from hydra_gateway.workflows.draft.outputs import Job, Kind, Review
from hydra_gateway.workflows.draft.survey import MOST_NAMED, Survey
from hydra_gateway.workflows.engine.documents import joined, listed, section, some
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.verification import Verification
from hydra_gateway.workflows.engine.workspace import Change

_FOR_CODE_AND_ANALYSIS = {
    # For a routine job among files of low risk, and for any other.
    CONSERVATIVE: (Tier.STANDARD, Tier.STRONG),
    BALANCED: (None, None),
    AGGRESSIVE: (Tier.FAST, None),
}
_UNCHECKED = "Others do the rest. Nobody checks your answer before it is read or built on."
_ONE_TRY = "A reviewer will judge your diff, and you get no second try, so finish it."


@frozen
class Done:
    tier: Tier
    """The tier that did it. A low budget may have lowered the one that was asked for."""
    text: str
    question: str
    """A reader's."""
    commit: str
    """A writer's."""


@frozen
class Evidence:
    change: Change
    check: Verification
    files: Survey
    flags: str
    """The guard's and the sentinel's, less those that an owner has dismissed."""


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
    """None if no file has changed."""
    review: Review | None = None
    redone: Done | None = None

    def tier_for(self, job: Job) -> Tier | None:
        """None leaves it to the role's file, which its user may have changed."""
        if job.kind in (Kind.CODE, Kind.ANALYSIS):
            easy, other = _FOR_CODE_AND_ANALYSIS[self.mode]
            return easy if job.routine and not self.survey.high_risk else other
        return Tier.STANDARD if job.kind is Kind.DOCS and self.mode == CONSERVATIVE else None

    def for_reader(self, job: Job, material: str) -> str:
        return joined(
            self._task_context(),
            section("What Hydra gathered for you", material and block(material)),
            section("Your part of it", joined(job.brief, _UNCHECKED)),
        )

    def for_drafter(self, job: Job) -> str:
        return joined(
            self._task_context(),
            self._findings(),
            section("Already done by others", listed(each.text for each in self.drafts)),
            section("Your part of it", joined(job.brief, _ONE_TRY)),
        )

    def for_reviewer(self) -> str:
        return joined(
            section("The user's task", self.request),
            section("Already answered", listed(f.question for f in self.facts)),
            section("The drafters' own account", listed(each.text for each in self.drafts)),
            self._evidence(),
        )

    def for_redo(self) -> str:
        problems = self.review.problems if self.review else ()
        failed = "It was set aside, so none of its edits are in your folder. Do what is left."
        return joined(
            self._task_context(),
            self._findings(),
            section("What was drafted", listed(each.text for each in self.drafts)),
            self._evidence(),
            section("Why the reviewer turned it down", listed(problems)),
            section("A drafter did not finish", self.failure and failed),
        )

    def _task_context(self) -> str:
        return joined(
            section("The user's task", self.request),
            section("Where a scout would start, maybe missing some", listed(self.survey.lines)),
        )

    def _findings(self) -> str:
        facts = (f"{each.question}\n{each.text}" for each in self.facts)
        return joined(
            section("What others have found out", "\n\n".join(facts)),
            section("The check, before any change", self.tests.evidence if self.tests else ""),
        )

    def _evidence(self) -> str:
        if not (evidence := self.evidence):
            return section("The diff", "No file was changed.")
        return joined(
            section("The project's check", evidence.check.evidence),
            section("Tests that cover the changed files", some(evidence.files.tests, MOST_NAMED)),
            section("Flags raised by static checks", evidence.flags),
            section("Changed files that many others import", listed(evidence.files.risky)),
            section(f"The diff ({evidence.change.totals})", block(evidence.change.patch, "diff")),
        )

"""What each of /build's roles answers."""

import re
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo

from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, document, joined
from hydra_gateway.workflows.engine.outputs import STORED, Written


class Lane(StrEnum):
    FEATURE = "feature"
    QUICK = "quick"
    RESEARCH = "research"


class Intake(BaseModel):
    goal: str = Field(description="One sentence, in the user's own terms.")
    lane: Lane
    is_bug_fix: bool = False
    is_small: bool = Field(False, description="One person could do it in one sitting.")
    done_when: list[str] = Field(min_length=1, description="What someone could check.")
    assumptions: list[str] = Field([], description="What you had to guess.")
    relevant_files: list[str] = []


class Spec(BaseModel):
    summary: str = Field(description="Two sentences: what will be true for its users.")
    behaviour: str = Field(description="Markdown: the ordinary case, edge cases and errors.")
    acceptance: list[str] = Field(min_length=1, description="Each one testable.")
    out_of_scope: list[str] = []
    assumptions: list[str] = []


class TechnicalPlan(BaseModel):
    summary: str = Field(description="The approach, in two sentences.")
    design: str = Field(description="Markdown: how it works, and why this way.")
    changes: list[str] = Field(min_length=1, description="Each as `path: what changes there`.")
    tests: list[str] = []
    risks: list[str] = []


class Task(BaseModel):
    title: str
    instructions: str = Field(description="Enough for someone who has seen only the plans.")


class ExecutionPlan(BaseModel):
    tasks: list[Task] = Field(min_length=1, max_length=10)


def _says_none(value: object, info: ValidationInfo) -> object:
    """Models write "None - the plan worked". Any other text is refused, as it may mean either."""
    if info.context == STORED:  # Release 0.2.0 kept text here, and planned again for any.
        return bool(value)
    is_none = isinstance(value, str) and re.match(r"(?i)(none|no|n/a|null) *[-–—.,;(]", value)
    return False if is_none else value


class Work(Written):
    design_conflict: Annotated[bool, BeforeValidator(_says_none)] = Field(
        False, description="True only if the approved plan cannot work. Put why in the summary."
    )


class Research(BaseModel):
    answer: str = Field(description="The conclusion, in at most four sentences.")
    findings: str = Field(description="Markdown, with `path:line` for each claim about the code.")
    options: list[str] = []
    unknowns: list[str] = []
    lessons: list[str] = Field([], description="Lasting facts about this project. Often none.")


def intake(taken: Intake) -> Artifact:
    summary = (
        f"Is this the question?\n{brief(taken.goal)}"
        + bullets("It will say", taken.done_when)
        + bullets("It assumes", taken.assumptions, 3)
    )
    return Artifact(summary, "intake", document("Intake", taken))


def spec(taken: Intake, written: Spec) -> Artifact:
    summary = (
        f"Approve the spec?\n{brief(written.summary)}"
        + bullets("It is done when", written.acceptance)
        + bullets("It assumes", written.assumptions or taken.assumptions, 2)
    )
    return Artifact(summary, "spec", f"{document('Intake', taken)}\n{document('Spec', written)}")


def plan(unseen: Intake | None, conflict: str, notes: str, written: TechnicalPlan) -> Artifact:
    """`unseen` is the intake, where no spec has shown it. The owner's `notes` may overrule it."""
    terms = None if notes else unseen
    lead = f"The last plan did not work: {brief(conflict, 200)}\n" if conflict else ""
    goal = f"The goal is this: {brief(unseen.goal, 200)}\n" if unseen else ""
    summary = (
        f"{lead}Approve the technical plan?\n{goal}{brief(written.summary)}"
        + bullets("It is done when", terms.done_when if terms else (), 3)
        + bullets("It assumes", terms.assumptions if terms else (), 2)
        + bullets("It changes", written.changes)
        + bullets("Its risks are", written.risks, 2)
    )
    parts = (
        document("Intake", unseen) if unseen else "",
        f"# Why the last plan did not work\n\n{conflict}\n" if conflict else "",
        document("Technical plan", written),
    )
    return Artifact(summary, "technical-plan", joined(*parts, between="\n"))


def research(found: Research) -> Artifact:
    summary = brief(found.answer, 700) + bullets("It could not find out", found.unknowns, 2)
    return Artifact(summary, "research", document("Research", found))

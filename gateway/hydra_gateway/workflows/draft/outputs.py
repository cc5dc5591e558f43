"""What the roles of /draft answer with."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from hydra_gateway.workflows.engine.outputs import Written, cut_to

MOST_JOBS = 6
_MOST_FILES = 15
_MOST_PROBLEMS = 10

Paragraph = Annotated[str, cut_to(2000)]


class Kind(StrEnum):
    EXPLORE = "explore"
    ANALYSIS = "analysis"
    GIT = "git"
    TESTS = "tests"
    CODE = "code"
    DOCS = "docs"


class Job(BaseModel):
    kind: Kind
    brief: Paragraph = Field(description="This job's part of the task, in a sentence or two.")
    routine: bool = Field(
        default=False,
        description="True only if it is mechanical, with one obvious way to get it right.",
    )


class Triage(BaseModel):
    jobs: list[Job] = Field(min_length=1, max_length=MOST_JOBS)

    @property
    def reads(self) -> dict[str, Job]:
        """By the name of each one's step."""
        jobs = (job for job in self.jobs if job.kind not in (Kind.CODE, Kind.DOCS))
        return {str(number): job for number, job in enumerate(jobs, 1)}

    @property
    def writes(self) -> list[Job]:
        """One of each kind at most. The code comes first, since the docs describe it."""
        writes = []
        for kind in (Kind.CODE, Kind.DOCS):
            if jobs := [job for job in self.jobs if job.kind is kind]:
                brief = "\n".join(job.brief for job in jobs)
                writes.append(Job(kind=kind, brief=brief, routine=all(j.routine for j in jobs)))
        return writes


class Lead(BaseModel):
    path: Annotated[str, cut_to(300)] = Field(description="From the project's root.")
    why: Annotated[str, cut_to(300)] = Field(default="", description="A few words.")


class Scouting(BaseModel):
    files: Annotated[list[Lead], cut_to(_MOST_FILES)] = Field(
        description=f"The most relevant first, and {_MOST_FILES} at most. Empty if none is."
    )


class Fact(BaseModel):
    answer: Annotated[str, cut_to(12_000)] = Field(
        min_length=1, description="Plain text for a phone, with the answer in its first sentence."
    )


class Work(Written):
    summary: Paragraph = Field(
        min_length=1,
        description="What you changed and why, in three sentences at most. Then whatever you "
        "assumed or left undone. If you changed nothing, the reason.",
    )
    answer: Annotated[str, cut_to(12_000)] = Field(
        "", description="Only if your part asks a question."
    )


class Review(BaseModel):
    problems: Annotated[list[Paragraph], cut_to(_MOST_PROBLEMS)] = Field(
        default=[],
        description="What must be put right: for each, where it is and what goes wrong.",
    )
    verdict: Literal["accept", "redo"]
    note: Paragraph = Field(
        default="", description="One sentence that the user needs before merging, or empty."
    )

    @property
    def approves(self) -> bool:
        return self.verdict == "accept"

    @model_validator(mode="after")
    def _has_reasons(self) -> Self:
        if self.verdict == "redo" and not self.problems:
            raise ValueError("a verdict of redo needs at least one entry in problems")
        return self

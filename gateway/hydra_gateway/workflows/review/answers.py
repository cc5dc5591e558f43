"""What advisors, cross-examiners and the chair answer with."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from hydra_gateway.workflows.engine.outputs import cut_to
from hydra_gateway.workflows.review.findings import Effort, Judgement, Severity, Status

_SYNONYMS = {"critical": "high", "blocker": "high", "major": "high", "trivial": "small"}
_SYNONYMS |= {"moderate": "medium", "minor": "low", "nit": "low", "info": "low"}


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = re.sub("[_-]", " ", value).strip().lower()
    return _SYNONYMS.get(word, word)


def _first_number(value: Any) -> Any:
    """Models write a line as "12-15" or "L12" too."""
    if isinstance(value, str):
        return int(found[0]) if (found := re.search(r"\d{1,9}", value)) else 0
    return value


_AnyCase = BeforeValidator(_word)
Line = Annotated[str, cut_to(300)]
Prose = Annotated[str, cut_to(2000)]
Number = Annotated[int, Field(ge=0, lt=10**9), BeforeValidator(_first_number)]
Names = Annotated[list[Line], cut_to(30)]


class Point(BaseModel):
    title: Line = Field(min_length=1, description="What to do, in under ten words.")
    severity: Annotated[Severity, _AnyCase] = Field(
        description="high: wrong results, lost data, an outage or a breach in ordinary use. "
        "medium: the same in rare cases, or a real cost to whoever works here next. low: the rest."
    )
    path: Line = Field("", description="From the project's root. Empty if it is in no file.")
    line: Number = Field(0, description="In the file as it is now. 0 for the whole file.")
    problem: Prose = Field("", description="What goes wrong, when, and the evidence.")
    trial: Number = Field(0, description="The number of the trial that reproduces it, if any.")
    fix: Prose = Field("", description="The smallest change that settles it.")
    effort: Annotated[Effort, _AnyCase] = Field(
        Effort.MEDIUM, description="small: a few lines. medium: a few files. large: a redesign."
    )


class Advice(BaseModel):
    summary: Prose = Field(description="Your view in two sentences, and what you could not check.")
    findings: Annotated[list[Point], cut_to(10)] = Field(description="The gravest first.")

    @property
    def approves(self) -> bool:
        return not self.findings


class Challenge(BaseModel):
    about: Names = Field([], description="Findings' ids, such as security-1.")
    argument: Prose = Field(description="What the chair should conclude, and the evidence.")


class Examination(BaseModel):
    summary: Prose
    challenges: Annotated[list[Challenge], cut_to(15)] = []
    findings: Annotated[list[Point], cut_to(5)] = Field(
        [], description="Only what all have missed."
    )


class Action(Point):
    sources: Names = Field([], description="The id of every finding that reports this problem.")
    earlier: Number = Field(0, description="Its number in the earlier review, if it was there.")


class Dismissal(BaseModel):
    source: Line = Field(description="The finding's id.")
    reason: Prose


class Dispute(BaseModel):
    text: Prose = Field(description="The choice in one sentence, then which way you lean.")
    one_side: Names = Field([], description="Members' names, such as security.")
    other_side: Names = []


class Followed(BaseModel):
    number: Number
    status: Annotated[Status, _AnyCase]
    evidence: Prose = Field("", description="What in the present code shows it.")


class Ruling(BaseModel):
    verdict: Annotated[Judgement, _AnyCase]
    summary: Prose = Field(description="Why, in two short sentences, for a phone.")
    actions: Annotated[list[Action], cut_to(40)] = Field([], description="The most urgent first.")
    dismissed: Annotated[list[Dismissal], cut_to(80)] = []
    tensions: Annotated[list[Dispute], cut_to(8)] = []
    earlier: Annotated[list[Followed], cut_to(120)] = Field(
        [], description="One for each finding of the earlier review, if you were given one."
    )

    @property
    def approves(self) -> bool:
        return self.verdict is Judgement.APPROVE

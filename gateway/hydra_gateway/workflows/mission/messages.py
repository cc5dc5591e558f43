"""The types of message that pass between squads. A field that is not declared is refused."""

import json
import re
import unicodedata
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

QUOTES = "\"'“”‘’„`"

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1500)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=30_000)]


def slug(words: str) -> str:
    """`“Launch plan”` and `launch_plan` are both `launch-plan`."""
    bare = unicodedata.normalize("NFC", words).strip().strip(QUOTES).strip()
    return re.sub(r"[\s_–—-]+", "-", bare.lower())


def listed(value: Any) -> Any:
    """A YAML list, or one line with commas."""
    if value is None or isinstance(value, str | int):
        parts = re.split(r"[,;，]", str(value or ""))
        return [bare for part in parts if (bare := part.strip().strip(QUOTES))]
    return value


Name = Annotated[
    str,
    StringConstraints(max_length=40),
    BeforeValidator(lambda value: slug(value) if isinstance(value, str) else value),
]
Names = Annotated[list[Name], BeforeValidator(listed)]

SUPERVISOR = "supervisor"
Lines = Annotated[list[Line], Field(max_length=30)]
SomeLines = Annotated[list[Line], Field(min_length=1, max_length=30)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Message(Strict):
    summary: Line = Field(description="The gist, in one or two sentences.")


class Assignment(Message):
    mission_goal: Line
    users_words: str
    done_when: Lines
    constraints: Lines
    assumptions: Lines
    to_correct: list[str] = []


class Claim(Strict):
    claim: Line
    basis: Literal["observed", "inferred", "recalled"] = Field(
        description="Observed in a source opened in this work, inferred, or from memory."
    )
    source: Line = Field(description="A file and line, an address, or what it is inferred from.")


class Findings(Message):
    claims: list[Claim] = Field(default=[], max_length=40)
    unknowns: Lines = Field(default=[], description="Each with how it could be found out.")


class Decision(Message):
    choice: Line
    reasons: SomeLines
    rejected: Lines = Field(default=[], description="Each other option, and why it lost.")
    risks: Lines = []
    revisit_when: Line = Field(description="The observation that would overturn the choice.")


class Requirements(Message):
    requirements: SomeLines = Field(description="Most important first.")
    acceptance: SomeLines = Field(description="Checks that someone else could carry out.")
    out_of_scope: Lines = []


class Brief(Message):
    audience: Line
    promise: Line = Field(description="The one thing that the audience should come to believe.")
    proof: Lines = Field(default=[], description="The facts that may be claimed, with sources.")
    deliverables: SomeLines = Field(description="Each with its place and its length.")
    avoid: Lines = []


class Piece(Strict):
    name: Line
    text: Prose = Field(description="Finished, exactly as it would be published.")


class Content(Message):
    pieces: list[Piece] = Field(min_length=1, max_length=12)
    to_confirm: Lines = Field(default=[], description="What a person must check or supply first.")


class LaunchPlan(Message):
    audience: Line
    positioning: Line
    actions: SomeLines = Field(description="In order, each with its channel and its effort.")
    measures: SomeLines = Field(description="What to count, and the result at which to stop.")
    assumptions: Lines = []


class Change(Message):
    behaviour: Lines = Field(default=[], description="What someone can now do, and how.")
    not_done: Lines = Field(default=[], description="What was asked for and is not there.")


class Report(Message):
    body: Prose = Field(description="In Markdown.")
    open_questions: Lines = []


BETWEEN_SQUADS: dict[str, type[Message]] = {
    "findings": Findings,
    "decision": Decision,
    "requirements": Requirements,
    "brief": Brief,
    "content": Content,
    "launch-plan": LaunchPlan,
    "change": Change,
    "report": Report,
}
TYPES: dict[str, type[Message]] = {"assignment": Assignment, **BETWEEN_SQUADS}


class Envelope(BaseModel):
    """A message that has passed the boundary. All but its body is written by code."""

    sender: str
    type: str
    body: dict[str, Any]
    redactions: int

    @property
    def for_a_prompt(self) -> str:
        """As JSON, so that nothing in it can pass for a heading of the prompt."""
        body = json.dumps(self.body, ensure_ascii=False, indent=1)
        return f"## Message from {self.sender}: {self.type}\n\n{body}"

    @property
    def message(self) -> Message:
        return TYPES[self.type].model_validate(self.body)

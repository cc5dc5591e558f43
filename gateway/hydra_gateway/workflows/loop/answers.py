"""What each of /loop's roles answers."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from hydra_gateway.workflows.engine.outputs import ANY_CASE, Written


class Stake(StrEnum):
    """What only the person may decide."""

    CHANGED_GOAL = "changed_goal"
    DESTRUCTION = "destruction"
    COST = "cost"
    OUTSIDE_EFFECT = "outside_effect"


Stakes = Annotated[
    list[Annotated[Stake, ANY_CASE]],
    Field(
        description="Any that apply: changed_goal (it aims at other than what the user asked), "
        "destruction (it deletes whole files, stored data or history; editing code never counts), "
        "cost (it spends money, or "
        "far more effort than the goal suggests), outside_effect (it touches anything beyond "
        "this folder: a deployment, a message, a live service)."
    ),
]


class Part(BaseModel):
    name: str
    aim: str
    done_when: str = Field(description="What someone could check.")


class Plan(BaseModel):
    goal: str = Field(description="One sentence.")
    done_when: list[str] = Field(min_length=1)
    parts: list[Part] = Field(min_length=1, max_length=8)
    first_change: str = Field("", description="For a plan of one part, if it is clear.")
    risks: list[str] = []
    stakes: Stakes = []


class PressureTest(BaseModel):
    objections: list[str] = Field(description="Each with its evidence. Empty if it holds.")

    @property
    def approves(self) -> bool:
        return not self.objections


class PartPlan(BaseModel):
    approach: str = Field(description="In two sentences.")
    steps: list[str] = Field(min_length=1)
    evidence: str = Field(description="What will show that it worked.")
    stakes: Stakes = []


class Intent(StrEnum):
    PROBE = "probe"
    IMPLEMENT = "implement"
    VALIDATE = "validate"
    REROUTE = "reroute"
    REFRAME = "reframe"
    STOP = "stop"


class Move(BaseModel):
    observe: str = Field(description="What the files and the evidence so far show.")
    orient: str = Field(description="What that means for this part.")
    intent: Annotated[Intent, ANY_CASE]
    action: str = Field(description="What to do, for someone who has seen only the plans.")
    stakes: Stakes = []


class CycleResult(Written):
    summary: str = Field(description="What you did, in one or two sentences.")
    evidence: str = Field(min_length=1, description="What you saw, with paths, lines or output.")
    completes_part: bool = Field(False, description="True if the part's `done_when` now holds.")


class ProxyAnswer(BaseModel):
    verdict: Annotated[Literal["approve", "revise", "ask_the_user"], ANY_CASE]
    reason: str = Field(description="For revise: what to change.")
    stakes: Stakes = []

    @property
    def approves(self) -> bool:
        return self.verdict == "approve"

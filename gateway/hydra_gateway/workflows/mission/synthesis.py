"""Synthesis and postcheck: one decision from the squads' messages, and whether it holds."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, Field, model_validator

from hydra_gateway.workflows.engine.documents import document, listed
from hydra_gateway.workflows.engine.patterns import owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission.constitution import Constitution, check_unchanged
from hydra_gateway.workflows.mission.fields import Line, Name
from hydra_gateway.workflows.mission.messages import Lines, SomeLines
from hydra_gateway.workflows.mission.plans import Plan
from hydra_gateway.workflows.mission.squad_work import Delivery


class Synthesis(BaseModel):
    decision: Line = Field(description="What was decided or delivered, in one or two sentences.")
    reasons: SomeLines = Field(description="Each names the squad that it rests on.")
    alternatives: Lines = Field(default=[], description="What was considered, and why it lost.")
    disagreements: Lines = Field(default=[], description="Between squads, and what you went by.")
    risks: Lines = []
    next_steps: Lines = Field(default=[], description="For the user, the first one first.")
    campaign_notes: Lines = Field(
        default=[], description="Up to three facts that a later mission must know. Often none."
    )


class Judged(BaseModel):
    criterion: int = Field(description="Its number.")
    met: bool
    evidence: Line


class Violation(BaseModel):
    rule: Line = Field(description="Quoted from the constitution or the plan's constraints.")
    evidence: Line


class Rework(BaseModel):
    squad: Name
    instruction: Line


class Postcheck(BaseModel):
    criteria: list[Judged] = Field(max_length=8)
    violations: list[Violation] = Field(max_length=20)
    rework: list[Rework] = Field(default=[], max_length=16)

    @property
    def approves(self) -> bool:
        return not self.violations and all(each.met for each in self.criteria)

    def faults(self, plan: Plan) -> list[str]:
        """It has passed if there are none. Code decides that, not the model."""
        broken = (f"Breaks “{each.rule}”: {each.evidence}" for each in self.violations)
        unmet = (each for each in self.criteria if not each.met)
        return [
            *broken,
            *(f"Not met: {plan.criteria[c.criterion - 1]} ({c.evidence})" for c in unmet),
        ]

    def corrections(self) -> dict[str, list[str]]:
        return {
            squad: [each.instruction for each in self.rework if each.squad == squad]
            for squad in (each.squad for each in self.rework)
        }


def supervisor_context(run: Run, plan: Plan, delivered: Mapping[str, Delivery]) -> str:
    """All that the supervisor knows. Of the squads' work, that is only what passed the boundary."""
    sections = [f"## The user's request\n\n{run.request}", document("The approved plan", plan)]
    sections += (owners_notes(run), "# What the squads sent")
    for name, delivery in delivered.items():
        sections.append(delivery.envelope.for_a_prompt)
        if built := delivery.built:
            state = "verified" if built.verified else "NOT verified"
            sections.append(f"## Hydra's own record of {name}'s build: {state}\n\n{built.evidence}")
    return "\n\n".join(filter(None, sections))


async def synthesise(run: Run, key: str, known: str, faults: list[str]) -> Synthesis:
    if faults:
        known += f"\n\n# What the last postcheck found, before any rework\n{listed(faults)}"
    return await run.ask(key, "mission-synthesiser", known, Synthesis)


async def postcheck(
    run: Run, key: str, known: str, result: Synthesis, plan: Plan, pinned: Constitution
) -> Postcheck:
    """Check the synthesis, again if a changed constitution was adopted while it ran."""

    class Whole(Postcheck):
        @model_validator(mode="after")
        def _covers_the_plan(self) -> Self:
            count, squads = len(plan.criteria), [order.squad for order in plan.orders]
            if sorted(each.criterion for each in self.criteria) != list(range(1, count + 1)):
                raise ValueError(f"must judge each of the criteria 1 to {count}, once")
            if any(each.squad not in squads for each in self.rework):
                raise ValueError(f"can give rework only to {', '.join(squads)}")
            return self

    task = f"{known}\n\n{document('The result to check', result)}"

    async def read(part: Run) -> Postcheck | None:
        await check_unchanged(run, pinned)
        against = await part.do("against", lambda: pinned.sha256, str)
        check = await part.ask("read", "mission-postchecker", task, Whole)
        await check_unchanged(run, pinned)
        return check if await part.do("stands", lambda: against == pinned.sha256, bool) else None

    version = 1
    while not (check := await read(run.part(f"{key}/{version}"))):
        version += 1
    return check

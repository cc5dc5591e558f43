"""Intake and planning: what the mission is for, and which squad does what with which share."""

import itertools
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from hydra_channels.escapes import code, escape
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.mission.fields import Line, Name, Names
from hydra_gateway.workflows.mission.messages import Lines, SomeLines
from hydra_gateway.workflows.mission.roster import Roster

_FOR_SQUADS = 0.85
_ANSWER_OR_GO_ON = (Option(REVISE, "Answer"), Option("assume", "Use your judgement"))


class Goal(BaseModel):
    goal: Line = Field(description="The outcome that the user wants, in one sentence.")
    criteria: list[Line] = Field(
        min_length=1, max_length=8, description="What must be true of the result, each checkable."
    )
    constraints: Lines = []
    assumptions: Lines = []


class Intake(Goal):
    question: str | None = Field(
        default=None, max_length=600, description="Only if no useful work can start without it."
    )


class Order(BaseModel):
    squad: Name
    objective: Line
    done_when: SomeLines
    emits: Name = Field(description="The type of the one message that it is to send.")
    is_small: bool = Field(False, description="One person could do it well in one sitting.")
    needs: Names = Field(default=[], description="The squads whose messages it starts from.")
    share: Annotated[
        float, BeforeValidator(lambda v: v.strip("% ") if isinstance(v, str) else v)
    ] = Field(ge=5, le=100, description="Its percentage of the squads' budget.")


class Plan(Goal):
    orders: list[Order] = Field(min_length=1, max_length=8, description="At most one a squad.")

    def share(self, order: Order) -> float:
        """Of the run's budget. The supervisor's own steps live on what is left."""
        return _FOR_SQUADS * order.share / sum(each.share for each in self.orders)

    def waves(self) -> list[list[Order]]:
        """Each needs only those before it."""
        graph = TopologicalSorter({order.squad: order.needs for order in self.orders})
        graph.prepare()
        waves = []
        while ready := graph.get_ready():
            waves.append([order for order in self.orders if order.squad in ready])
            graph.done(*ready)
        return waves


def plan_for(roster: Roster) -> type[Plan]:
    """A plan that these squads cannot carry out is sent back to the planner, with the reason."""

    class Feasible(Plan):
        @model_validator(mode="after")
        def _fits_the_squads(self) -> Self:
            if fault := _fault(self, roster):
                raise ValueError(fault)
            return self

    return Feasible


def _fault(plan: Plan, roster: Roster) -> str | None:
    emitted = {order.squad: order.emits for order in plan.orders}
    if len(emitted) < len(plan.orders):
        return "a squad has two orders. Make them one"
    for order in plan.orders:
        if not (squad := roster.squads.get(order.squad)):
            return f"{order.squad} is not among the squads: {', '.join(roster.squads)}"
        if order.emits not in squad.emits:
            return f"{squad.name} emits only {', '.join(squad.emits)}"
        for needed in order.needs:
            if needed not in emitted:
                return f"{squad.name} needs {needed}, which has no order"
            if emitted[needed] not in squad.accepts:
                return f"{squad.name} does not accept {emitted[needed]}, which {needed} is to emit"
    try:
        plan.waves()
    except CycleError as cycle:
        return f"the squads wait for each other: {', '.join(cycle.args[1])}"
    return None


async def run_intake(run: Run) -> str:
    """The request and what was made of it, for the planner."""
    told = f"## The user's request\n\n{run.request}"
    for version in itertools.count(1):
        intake = await run.ask(f"intake/{version}", "mission-intake", told, Intake)
        if not (question := (intake.question or "").strip()):
            break
        shown = Artifact(f"Before I plan: {escape(question)}")
        verdict = await run.gate(f"intake/{version}/gate", shown, _ANSWER_OR_GO_ON)
        reply = (
            verdict.note if verdict.wants_revision else "Assume what is most likely, and say so."
        )
        told += f"\n\nAsked: {question}\nThe user answered: {reply}"
        if not verdict.wants_revision:
            break
    return f"{told}\n\n## The intake\n\n{intake.model_dump_json(exclude={'question'})}"


def planning_task(intake: str, roster: Roster, request: str, limits: Limits) -> str:
    lines = []
    for squad in roster.squads.values():
        calls = sum(map(len, squad.workflow)) + (2 if squad.reviewer else 0)
        facts = {
            "Accepts": ", ".join(squad.accepts) or "nothing but its order",
            "Emits": ", ".join(squad.emits),
            "Calls in a round": f"about {calls + 12}, and long" if squad.builds else f"{calls}",
            "If its order is small": "about 5" if squad.builds else f"{1 + bool(squad.reviewer)}",
            "Changes the project's files": "yes" if squad.builds else "no",
            "Can also use": ", ".join(squad.reach),
            "Its keywords in the request": ", ".join(squad.keywords_in(request)),
        }
        told = " ".join(f"{name}: {value}." for name, value in facts.items() if value)
        lines.append(f"- {squad.name}: {squad.summary} {told}")
    lines += (f"- {name} is not available." for name in roster.left_out)
    budget = f"## The squads' budget\n\n{limits.share(_FOR_SQUADS).calls} calls in all."
    return "\n\n".join((intake, "## The squads", "\n".join(lines), budget))


def plan_artifact(plan: Plan, roster: Roster, limits: Limits, terms: str) -> Artifact:
    """`terms` is a line of Markdown on the constitution, the campaign and the ceiling."""
    card, shares = [f"Plan: {brief(plan.goal, 200)}"], []
    for number, order in enumerate(itertools.chain(*plan.waves()), 1):
        squad, share = roster.squads[order.squad], plan.share(order)
        uses = f", may use {escape(', '.join(squad.reach))}" if squad.reach else ""
        whose = f"**{escape(squad.name)}** ({share:.0%}{', short form' * order.is_small}{uses})"
        card.append(f"{number}. {whose}: {brief(order.objective, 90)}")
        unasked = f" Runs unasked: {', '.join(map(code, squad.unasked))}." if squad.unasked else ""
        shares.append(f"- {whose}: {limits.share(share)}.{unasked}")
    card += (bullets("Assuming", plan.assumptions, 2), f"Budget: {escape(str(limits))}. {terms}")
    # The planner's own shares are of the squads' part, and would contradict those shown.
    orders = [order.model_copy(update={"share": 0}) for order in plan.orders]
    whole = document("Mission plan", plan.model_copy(update={"orders": orders}))
    sections = [whole, "## Budget and tools\n", *shares]
    if roster.left_out:
        card.append(f"Not available: {', '.join(map(code, roster.left_out))}. The file says why.")
        sections += ("\n## Not available\n", *(f"- {n}: {w}" for n, w in roster.left_out.items()))
    return Artifact("\n".join(card), "plan", "\n".join(sections) + "\n")

"""Intake and planning: what the mission is for, and which squad does what with which share."""

import itertools
from graphlib import CycleError, TopologicalSorter

from pydantic import BaseModel, Field

from hydra_channels.escapes import code, escape
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.workflows.engine.documents import (
    Artifact,
    brief,
    bullets,
    document,
    joined,
    prose,
)
from hydra_gateway.workflows.engine.patterns import agree, owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.mission.messages import Line, Lines, Name, Names, SomeLines
from hydra_gateway.workflows.mission.squads import Roster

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
    share: float = Field(ge=5, le=100, description="Its percentage of the squads' budget.")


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


def plan_fault(roster: Roster, plan: Plan) -> str | None:
    """Why these squads cannot carry out the plan."""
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
    intake = await agree(run, "intake", "mission-intake", told, Intake, _question, _ANSWER_OR_GO_ON)
    # A question that is still there was left to the planner's judgement.
    return joined(told, document("The intake", intake), owners_notes(run))


def _question(intake: Intake) -> Artifact | None:
    question = (intake.question or "").strip()
    return Artifact(f"Before I plan: {prose(question)}") if question else None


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
    card, shares = [f"Approve the plan?\n{brief(plan.goal, 200)}"], []
    for number, order in enumerate(itertools.chain(*plan.waves()), 1):
        squad, share = roster.squads[order.squad], plan.share(order)
        uses = f", may use {escape(', '.join(squad.reach))}" if squad.reach else ""
        whose = f"**{escape(squad.name)}** ({share:.0%}{', short form' * order.is_small}{uses})"
        card.append(f"{number}. {whose}: {brief(order.objective, 90)}")
        unasked = f" Runs unasked: {', '.join(map(code, squad.unasked))}." if squad.unasked else ""
        shares.append(f"- {whose}: {limits.share(share)}.{unasked}")
    card += (
        bullets("It assumes", plan.assumptions, 2),
        f"It may use {escape(str(limits))}. {terms}",
    )
    # The planner's own shares are of the squads' part, and would contradict those shown.
    orders = [order.model_copy(update={"share": 0}) for order in plan.orders]
    whole = document("Mission plan", plan.model_copy(update={"orders": orders}))
    sections = [whole, "## Budget and tools\n", *shares]
    if roster.left_out:
        card.append(f"It cannot use {', '.join(map(code, roster.left_out))}. The file says why.")
        sections += ("\n## Not available\n", *(f"- {n}: {w}" for n, w in roster.left_out.items()))
    return Artifact("\n".join(card), "plan", "\n".join(sections) + "\n")

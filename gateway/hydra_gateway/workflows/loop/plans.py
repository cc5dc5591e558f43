"""Agreeing /loop's plan, and the plan of each part."""

from collections.abc import Sequence

from hydra_gateway.workflows.engine.artifacts import Artifact, Verdict
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.patterns import until_approved
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.loop.answers import Part, PartPlan, Plan, PressureTest, Stake
from hydra_gateway.workflows.loop.decider import Decider


async def agree_plan(run: Run, asked: str, stakes: Sequence[Stake]) -> Plan:
    """Agree a plan. Each version is attacked, and mended if need be, before anyone is asked."""
    decider = Decider(run, asked)

    async def attempt(key: str, task: str) -> tuple[Plan, Verdict]:
        plan = await run.ask(key, "loop-planner", task, Plan)
        task += f"\n\n{document('The plan', plan)}"
        test = await run.ask(f"{key}/pressure", "loop-critic", task, PressureTest)
        objections = document("Pressure test", test)
        if test.objections:
            task += (
                f"\n{objections}\nWrite the plan again. Meet each objection, or list it as a risk."
            )
            plan = await run.ask(f"{key}/hardened", "loop-planner", task, Plan)
        count = len(test.objections)
        summary = (
            f"Approve the plan?\n{brief(plan.goal)}"
            + bullets("Parts", [part.name for part in plan.parts], 5)
            + bullets("Done when", plan.done_when, 3)
            + f"\nPressure test: {count or 'no'} objection{'' if count == 1 else 's'}"
            + (", after which it was rewritten." if count else ".")
        )
        whole = document("Plan", plan) + (f"\n{objections}" if count else "")
        shown = Artifact(summary, "plan", whole)
        return plan, await decider.decide(key, shown, (*stakes, *plan.stakes))

    return await until_approved("plan", asked, attempt)


async def agree_part(run: Run, key: str, part: Part, known: str) -> PartPlan:
    decider = Decider(run, known)

    async def attempt(key: str, task: str) -> tuple[PartPlan, Verdict]:
        plan = await run.ask(key, "loop-part-planner", task, PartPlan)
        summary = f"Approve the plan for “{brief(part.name, 60)}”?\n{brief(plan.approach)}"
        whole = document(f"Plan for {part.name}", plan)
        shown = Artifact(summary + bullets("Steps", plan.steps), "part-plan", whole)
        return plan, await decider.decide(key, shown, plan.stakes)

    return await until_approved(key, known, attempt)

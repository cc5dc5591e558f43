"""Agreeing /loop's plans: with the person, or with `auto` two proxies where that is safe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from hydra_gateway.base.text import counted
from hydra_gateway.core.decisions import REVISE
from hydra_gateway.workflows.engine.artifacts import APPROVE, Artifact, Verdict
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.patterns import Versions, owners_notes, until_approved
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.loop.answers import (
    Part,
    PartPlan,
    Plan,
    PressureTest,
    ProxyAnswer,
    Stake,
)

_PROXIES = {"advocate": "loop-advocate", "sceptic": "loop-sceptic"}
MOST_PROXY_REVISIONS = 2
_WHY = {
    Stake.CHANGED_GOAL: "it changes the goal",
    Stake.DESTRUCTION: "it destroys something",
    Stake.COST: "it costs more than usual",
    Stake.OUTSIDE_EFFECT: "it has effects outside the worktree",
}


def needs_you(stakes: Iterable[Stake]) -> str:
    return f"This needs you: {', and '.join(_WHY[each] for each in dict.fromkeys(stakes))}."


@dataclass
class Decider:
    """Gets a verdict on each version of one plan."""

    run: Run
    agreed: str
    """The request, and whatever has been approved so far."""
    sent_back: int = 0
    versions: Versions = field(default_factory=Versions)

    async def decide(self, key: str, artifact: Artifact, stakes: Sequence[Stake]) -> Verdict:
        run, reason = self.run, needs_you(stakes) if stakes else ""
        artifact = self.versions.compared(artifact)
        if run.record.options["word"] == "auto" and not reason:
            if isinstance(answer := await self._ask_proxies(key, artifact), Verdict):
                await run.keep(f"{key}/by-proxy", artifact, send=not answer.wants_revision)
                return answer
            reason = answer
        summary = f"{reason}\n{artifact.summary}".strip()
        return await run.gate(f"{key}/gate", replace(artifact, summary=summary))

    async def _ask_proxies(self, key: str, artifact: Artifact) -> Verdict | str:
        """Their common answer, or why the person has to give one."""
        task = f"{self.agreed}\n\n{owners_notes(self.run)}\n\n## To decide\n\n{artifact.document}"
        heard = await self.run.each(
            f"{key}/proxies",
            _PROXIES,
            lambda part, role: part.ask("answer", role, task, ProxyAnswer),
            need=0,
        )
        answers = heard.results.values()
        said = "".join(
            f"\n• {name}, {each.verdict.replace('_', ' ')}: {brief(each.reason, 160)}"
            for name, each in heard.results.items()
        )
        verdicts = {each.verdict for each in answers}
        if heard.failures:
            return f"This needs you: the {' and the '.join(heard.failures)} gave no answer.{said}"
        if stakes := [stake for each in answers for stake in each.stakes]:
            return needs_you(stakes) + said
        if len(verdicts) > 1:
            return f"This needs you: the proxies disagree.{said}"
        if verdicts == {"approve"}:
            return Verdict(APPROVE.key, "")
        if verdicts == {"revise"} and self.sent_back < MOST_PROXY_REVISIONS:
            self.sent_back += 1
            return Verdict(REVISE, "From two reviewers: " + " ".join(a.reason for a in answers))
        return f"This needs you: the proxies will not approve it.{said}"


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
            + (f"\nFirst: {brief(plan.first_change, 200)}" if plan.first_change else "")
            + f"\nPressure test: {counted(count, 'objection')}"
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

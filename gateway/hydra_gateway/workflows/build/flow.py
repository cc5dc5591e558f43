"""/build, from the request to the result."""

import itertools
from dataclasses import dataclass
from functools import partial

from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.build import answers
from hydra_gateway.workflows.build.answers import (
    ExecutionPlan,
    Intake,
    Lane,
    Research,
    Spec,
    Task,
    TechnicalPlan,
    Work,
)
from hydra_gateway.workflows.build.repair import DesignConflict, carry_out, make_it_pass
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.check_step import settle_check, verify
from hydra_gateway.workflows.engine.documents import brief, document
from hydra_gateway.workflows.engine.lessons import learn
from hydra_gateway.workflows.engine.patterns import agree, owners_notes, result_card
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verdict_step import Judged


@dataclass(frozen=True)
class Built:
    report: str
    """For a person, in Markdown."""
    account: str
    """For a model: what was done or found, and the evidence."""
    verified: bool
    """Hydra's own check ran and passed, and the verifier agreed. Never so for research."""


async def workflow(run: Run) -> Reply:
    lane = run.record.options["word"]
    return await result_card(run, (await build(run, run.request, lane and Lane(lane))).report)


async def build(run: Run, request: str, lane: Lane | None = None) -> Built:
    """Take a request through its lane's gates to a result. With no lane, the intake chooses."""
    if lane in (Lane.FEATURE, Lane.QUICK):
        await run.workspace.require_git()
    asked = f"## The request\n\n{request}"
    task = asked + (f"\n\nThe user chose the {lane} lane." if lane else "")
    intake = await run.ask("intake/1", "build-intake", task, Intake)
    if (lane or intake.lane) is Lane.RESEARCH:
        intake = await agree(run, "intake", "build-intake", task, Intake, answers.intake)
    lane, wanted = lane or intake.lane, f"{asked}\n\n{document('Intake', intake)}"
    if lane is Lane.RESEARCH:
        return await _research(run, wanted)

    await run.workspace.require_git()
    if has_spec := lane is Lane.FEATURE and not intake.is_bug_fix:
        spec = await agree(run, "spec", "build-spec", wanted, Spec, partial(answers.spec, intake))
        wanted += f"\n{document('Spec', spec)}"

    conflict = ""
    for attempt in itertools.count(1):
        part = run.part(f"design/{attempt}")
        task = f"{wanted}\n{owners_notes(run)}\n\n{conflict and _REPLAN + conflict}"
        show = partial(answers.plan, None if has_spec else intake, conflict)
        plan = await agree(part, "plan", "build-planner", task, TechnicalPlan, show)
        await settle_check(run)
        agreed = f"{wanted}\n{document('Technical plan', plan)}\n{owners_notes(run)}"
        try:
            judged = await _make(part, lane, agreed)
            break
        except DesignConflict as found:
            conflict = str(found)
    return await _conclude(run, judged)


_REPLAN = (
    "## The last plan did not work\n\nYour folder holds the work that was done under it. "
    "Plan from there, and say what has to be undone. The evidence:\n\n"
)


async def _research(run: Run, wanted: str) -> Built:
    task = f"{wanted}\n{owners_notes(run)}"
    found = await run.ask("research", "build-researcher", task, Research)
    await run.keep("findings", report := answers.research(found), send=True)
    return Built(report.summary + await learn(run, found.lessons), report.document, False)


async def _make(run: Run, lane: Lane, agreed: str) -> Judged:
    tasks = [Task(title="All of it", instructions="Carry out the whole technical plan.")]
    if lane is Lane.FEATURE:
        order = await run.ask("execution", "build-sequencer", agreed, ExecutionPlan)
        whole = Artifact("", "execution-plan", document("Execution plan", order))
        await run.keep("execution/file", whole, send=True)
        tasks = order.tasks
    done = ""
    for number, task in enumerate(tasks, 1):
        later = "".join(f"\n- {each.title}" for each in tasks[number:]) or " Nothing."
        prompt = (
            f"{agreed}\n\n## Done already\n{done or ' Nothing.'}\n\n## Left to others\n{later}\n\n"
            f"## Yours: {task.title}\n\n{task.instructions}"
        )
        done += f"\n- {await carry_out(run, f'implement/{number}', 'build-implementer', prompt)}"
    judged = await make_it_pass(run, "verify", agreed)
    if lane is Lane.FEATURE and judged.passed:
        await run.ask("docs", "build-documenter", f"{agreed}\n\n## What was done\n{done}", Work)
        step = run.step("docs")
        # The result must describe the files as they end up, and docs can break a check too.
        if step and step.details["after"] != step.details["before"]:
            if not (check := await verify(run, "docs/check")).failure:
                return Judged(check, judged.judgement)
            return await make_it_pass(run, "docs/verify", agreed)
    return judged


async def _conclude(run: Run, judged: Judged) -> Built:
    await run.keep("verification", Artifact("", "verification", judged.evidence), send=True)
    verified = judged.passed and judged.check.passed
    heading = "Built." if judged.passed else "Stopped, and it does not pass."
    lessons = await learn(run, judged.judgement.lessons)
    report = f"{heading} {brief(judged.judgement.summary)}\n{judged.check.report}{lessons}"
    return Built(report, f"{heading}\n\n{judged.evidence}", verified)

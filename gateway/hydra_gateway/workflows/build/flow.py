"""/build, from the request to the result."""

import itertools
from dataclasses import replace
from functools import partial

from hydra_channels.frozen import frozen
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.build import answers
from hydra_gateway.workflows.build.answers import Intake, Lane, Spec, Task, TechnicalPlan, Work
from hydra_gateway.workflows.build.repair import DesignConflict, carry_out, make_it_pass
from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, document, listed
from hydra_gateway.workflows.engine.patterns import agree, owners_notes
from hydra_gateway.workflows.engine.results import learn, result_card
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import Judged, settle_check, verify, what_was_run


@frozen
class Built:
    report: str
    """For a person, in Markdown."""
    evidence: str
    """For a model: what was done or found, and the evidence."""
    verified: bool
    """Hydra's own check ran and passed, and the verifier agreed. Never so for research."""
    edits_constitution: bool = False


async def workflow(run: Run) -> Reply:
    await run.workspace.read_issue()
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
    is_large = lane is Lane.FEATURE and not intake.is_small
    if has_spec := is_large and not intake.is_bug_fix:
        spec = await agree(run, "spec", "build-spec", wanted, Spec, partial(answers.spec, intake))
        wanted += f"\n{document('Spec', spec)}"

    conflict = ""
    for attempt in itertools.count(1):
        part = run.part(f"design/{attempt}")
        task = f"{wanted}\n{owners_notes(run)}\n\n{conflict and _REPLAN + conflict}"
        show = partial(answers.plan, None if has_spec else intake, conflict, owners_notes(run))
        plan = await agree(part, "plan", "build-planner", task, TechnicalPlan, show)
        await settle_check(run)
        agreed = f"{wanted}\n{document('Technical plan', plan)}\n{owners_notes(run)}"
        try:
            return await _conclude(run, *await _make(part, agreed, is_large=is_large))
        except DesignConflict as found:
            conflict = str(found)
    raise AssertionError


_ALL_OF_IT = "Carry out the whole plan, and mend any documentation that it makes untrue."
_DOCS_FOLLOW = "\n\nDocs and the changelog are written by a later step. Their absence is no fault."
_REPLAN = (
    "## The last plan did not work\n\nYour folder holds the work that was done under it. "
    "Plan from there, and say what has to be undone. The evidence:\n\n"
)


async def _research(run: Run, wanted: str) -> Built:
    task = f"{wanted}\n{owners_notes(run)}"
    found = await run.ask("research", "build-researcher", task, answers.Research)
    report = answers.research(found)
    report = replace(report, document=report.document + what_was_run(run.commands_run("research")))
    await run.keep("findings", report, send=True)
    return Built(report.summary + await learn(run, found.lessons), report.document, False)


async def _make(run: Run, agreed: str, *, is_large: bool) -> tuple[Judged, list[str], list[str]]:
    """The last verification, what was built, and what was then repaired."""
    tasks = [Task(title="All of it", instructions=_ALL_OF_IT)]
    if is_large:
        order = await run.ask("execution", "build-sequencer", agreed, answers.ExecutionPlan)
        whole = Artifact("", "execution-plan", document("Execution plan", order))
        await run.keep("execution/file", whole, send=True)
        tasks = order.tasks
    done, repairs = list[str](), list[str]()
    for number, task in enumerate(tasks, 1):
        later = listed(each.title for each in tasks[number:]) or " Nothing."
        prompt = (
            f"{agreed}\n\n## Done already\n{listed(done) or ' Nothing.'}\n\n"
            f"## Left to others\n{later}\n\n## Yours: {task.title}\n\n{task.instructions}"
        )
        done.append(await carry_out(run, f"implement/{number}", "build-implementer", prompt))
    judged = await make_it_pass(run, "verify", agreed + _DOCS_FOLLOW * is_large, repairs)
    if is_large and judged.passed:
        told = f"{agreed}\n\n## What was done, and then repaired\n{listed(done + repairs)}"
        await run.ask("docs", "build-documenter", told, Work)
        step = run.step("docs")
        # The result must describe the files as they end up, and docs can break a check too.
        if step and step.details["after"] != step.details["before"]:
            judged = replace(judged, check=await verify(run, "docs/check"))
            if judged.check.failure:
                judged = await make_it_pass(run, "docs/verify", agreed, repairs)
    return judged, done, repairs


async def _conclude(run: Run, judged: Judged, done: list[str], repairs: list[str]) -> Built:
    await run.keep("verification", Artifact("", "verification", judged.evidence), send=True)
    heading = "It is built." if judged.passed else "It has stopped, and does not pass."
    what = bullets("It did this", done, 6, 200) if done[1:] else f" {brief(done[0], 500)}"
    report = f"{heading}{what}{bullets('It then repaired this', repairs, 3)}\n{judged.report}"
    report += await learn(run, judged.judgement.lessons)
    account = f"{heading}{listed(done + repairs)}\n\n{judged.evidence}"
    return Built(report, account, judged.passed and judged.check.passed)

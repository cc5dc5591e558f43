"""/loop, from the goal to a passing verification."""

import itertools

from hydra_gateway.base.text import counted
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.engine.documents import brief, document
from hydra_gateway.workflows.engine.patterns import owners_notes
from hydra_gateway.workflows.engine.results import learn, result_card
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import Judged, settle_check, verify
from hydra_gateway.workflows.loop.cycles import Journal, PartCycles, Reframed, Stopped
from hydra_gateway.workflows.loop.plans import Stake, agree_plan


async def workflow(run: Run) -> Reply:
    await run.workspace.read_issue()
    await run.workspace.require_git()
    await settle_check(run, optional=False)  # Nothing else can close it.
    is_under_way = run.step("frame/1/plan/1") and not run.step("first check")  # Since 0.2.0.
    journal = Journal(None if is_under_way else await verify(run, "first check"))
    try:
        judged = await _pursue(run, journal)
    except Stopped as stop:
        report = f"It stopped short of its goal, and is not verified. {brief(str(stop))}"
    else:
        report = (
            f"It reached its goal in {counted(len(journal.cycles), 'cycle')}. "
            f"{brief(judged.judgement.summary)}\n{judged.report}"
            + await learn(run, judged.judgement.lessons)
        )
    await run.keep("cycles", journal.artifact(), send=True)
    return await result_card(run, report)


async def _pursue(run: Run, journal: Journal) -> Judged:
    asked, doubt = f"## The goal\n\n{run.request}", ""
    for number in itertools.count(1):
        frame = run.part(f"frame/{number}")
        task = f"{asked}\n\n{owners_notes(run)}\n\n{doubt}\n\n{journal.for_a_prompt()}"
        plan = await agree_plan(frame, task, [Stake.CHANGED_GOAL] if doubt else [])
        agreed = f"{asked}\n\n{document('The agreed plan', plan)}"
        try:
            for at, part in enumerate(plan.parts, 1):
                only = document("Judge only this part. Later ones are not due", part)
                wanted = f"{agreed}\n{only if plan.parts[at:] else 'All of it must hold now.'}"
                cycling = PartCycles(run, frame.part(f"part/{at}"), part, agreed, wanted, journal)
                judged = await cycling.close(plan)
            return judged
        except Reframed as reason:
            doubt = (
                f"## Why the goal is in doubt\n\n{reason}\n\nYour folder holds the work so far. "
                "Plan from there."
            )
    raise AssertionError

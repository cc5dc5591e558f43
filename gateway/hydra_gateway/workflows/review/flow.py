"""/review, from top to bottom."""

import asyncio
from dataclasses import replace
from functools import partial

from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.engine.documents import Artifact, document, some
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.review import prompts, report, trees
from hydra_gateway.workflows.review.council import (
    CHAIR,
    caveats,
    convene,
    reasons_to_go_deep,
    role_of,
)
from hydra_gateway.workflows.review.findings import NothingToReview, ReviewResult, Subject
from hydra_gateway.workflows.review.material import Material, MaterialCollector
from hydra_gateway.workflows.review.past import OUTCOME, REPORT, PastReviews
from hydra_gateway.workflows.review.prompts import Advice, Examination, Ruling
from hydra_gateway.workflows.review.subjects import Subjects
from hydra_gateway.workflows.review.tally import Tally
from hydra_gateway.workflows.review.trials import Trials

_QUORUM = 2


async def workflow(run: Run) -> Reply:
    record, uses = run.record, run.uses
    try:
        subject = await run.do("subject", Subjects(run).find, Subject)
        material = await run.do("scan", partial(MaterialCollector(run).material, subject), Material)
    except NothingToReview as news:
        return Reply(str(news))
    weigh = partial(reasons_to_go_deep, subject, material, uses.analyst)
    reasons = await run.do("auto", weigh, list[str]) if subject.order.mode == "auto" else []
    may_run = bool(subject.tree) and await uses.throwaways.cover(await run.workspace.project())
    council = await convene(run, subject, material, reasons, may_run=may_run)

    git = await run.workspace.git() if subject.tree else None
    if git and not await asyncio.to_thread(trees.exists, git, subject.tree, material.tree):
        raise TurnError("This waited so long that git has cleaned its files away. Review anew.")
    run.workspace.looking_at = material.tree
    room = replace(run, prompt_context=(material.texts.get("instructions", ""),), screened=True)
    trials = Trials(run, subject, material.tree if may_run else "")
    task = prompts.for_advisor(subject, material)
    advise = partial(trials.ask, key="view", task=task, output=Advice)
    advice = await room.each("advisors", {n: n for n in council.advisors}, advise, need=_QUORUM)
    task = prompts.for_examiner(subject, material, advice.results)
    examine = partial(trials.ask, key="view", task=task, output=Examination)
    examined = await room.each("examiners", {n: n for n in council.examiners}, examine, need=0)

    past = PastReviews(run.segment.records, record.conversation)
    earlier = past.get(subject.earlier).outcome.findings if subject.earlier else ()
    absent = advice.failures | examined.failures
    heard = advice.results, examined.results
    task = prompts.for_chair(subject, material, *heard, absent, earlier, trials.all())
    ruling = await trials.ask(room, CHAIR, CHAIR, task, Ruling)

    ran = trials.all() if may_run else None
    tally = Tally(council, *heard, ruling, _models(run), absent, earlier, ran)
    count = partial(asyncio.to_thread, tally.outcome, git, subject, material)
    outcome = await run.do(OUTCOME, count, ReviewResult)
    if subject.order.transcript:
        said = {**advice.results, **examined.results, CHAIR: ruling}
        text = "\n".join(document(f"What {name} said", each) for name, each in said.items())
        await run.keep("transcript", Artifact("", "transcript", text), send=True)
    return await _result(run, outcome, material)


def _models(run: Run) -> dict[str, str]:
    asked = (step for step in run.segment.records.steps(run.record.id) if step.kind == "ask")
    return {step.details["role"].removeprefix(role_of("")): step.details["model"] for step in asked}


async def _result(run: Run, outcome: ReviewResult, material: Material) -> Reply:
    run_id = run.record.id
    scan = {
        "Possible secrets, masked before any model saw them": material.secrets,
        "Patterns that the guard matched": material.dangers,
        "What the council did not see": caveats(material, most=100),
    }
    whole = Artifact("", "review", report.document(run_id, outcome, scan))
    await run.keep("keep", whole)
    await run.do(REPORT, lambda: whole.document, str)
    secrets = some([line.removesuffix(".") for line in material.secrets], 1)
    masked = secrets and f"**This was masked, and so not reviewed:** {secrets}."
    notes = [masked, *caveats(material, most=1), run.segment.closing_line]
    text = report.card(run_id, outcome, notes)
    return Reply(text, report.buttons(run_id, outcome), file=whole.file(run_id))

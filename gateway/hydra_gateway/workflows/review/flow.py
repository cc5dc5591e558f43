"""/review, from top to bottom."""

import asyncio
from functools import partial

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.run import Gathered, Run
from hydra_gateway.workflows.review import prompts, report, trees
from hydra_gateway.workflows.review.answers import Advice, Examination, Ruling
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
from hydra_gateway.workflows.review.subjects import Subjects
from hydra_gateway.workflows.review.tally import Tally
from hydra_gateway.workflows.review.trials import Trials

_QUORUM = 2


async def workflow(run: Run) -> Reply:
    record, uses = run.record, run.uses
    parts = run.segment, run.workspace, uses
    subjects, collector = Subjects(*parts), MaterialCollector(*parts)
    try:
        subject = await run.do("subject", subjects.find, Subject)
        material = await run.do("scan", partial(collector.material, subject), Material)
    except NothingToReview as news:
        return Reply(str(news))
    reasons: list[str] = []
    if subject.order.mode == "auto":
        weigh = partial(reasons_to_go_deep, subject, material, uses.analyst)
        reasons = await run.do("auto", weigh, list[str])
    may_run = bool(subject.tree) and await uses.throwaways.cover(await run.workspace.project())
    council = await convene(run, subject, material, reasons, may_run=may_run)

    git = await run.workspace.git() if subject.tree else None
    if git and not await asyncio.to_thread(trees.exists, git, subject.tree, material.tree):
        raise TurnError("This waited so long that git has cleaned its files away. Review anew.")
    run.workspace.look_at(material.tree)
    room = run.part(prompt_context=prompts.prompt_context(material), screened=True)
    trials = Trials(run, subject, material.tree if may_run else "")
    task = prompts.for_advisor(subject, material)
    advice = await _ask_members(room, trials, "advisors", council.advisors, task, Advice, _QUORUM)
    task = prompts.for_examiner(subject, material, advice.results)
    examined = await _ask_members(
        room, trials, "examiners", council.examiners, task, Examination, 0
    )

    past = PastReviews(run.segment.records, record.conversation)
    earlier = past.get(subject.earlier).outcome.findings if subject.earlier else ()
    absent = advice.failures | examined.failures
    heard = advice.results, examined.results
    task = prompts.for_chair(subject, material, *heard, absent, earlier, trials.all())
    ruling = await trials.ask(room, CHAIR, role_of(CHAIR), task, Ruling)

    ran = trials.all() if may_run else None
    tally = Tally(council, *heard, ruling, _models(run), absent, earlier, ran)
    count = partial(asyncio.to_thread, tally.outcome, git, subject, material)
    outcome = await run.do(OUTCOME, count, ReviewResult)
    if subject.order.transcript:
        said = {**advice.results, **examined.results, CHAIR: ruling}
        text = report.transcript(record.id, {k: v.model_dump(mode="json") for k, v in said.items()})
        await run.keep("transcript", Artifact("", "transcript", text), send=True)
    return await _result(run, outcome, material)


async def _ask_members(
    run: Run,
    trials: Trials,
    key: str,
    members: tuple[str, ...],
    task: str,
    output: type[Output],
    need: int,
) -> Gathered[Output]:
    """Ask these members all at once, each in a session of its own."""
    roles = {name: role_of(name) for name in members}
    return await run.each(
        key, roles, lambda part, role: trials.ask(part, "view", role, task, output), need=need
    )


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
    used, secrets = run.segment.trace.used(run_id), material.secrets
    more = f" And {len(secrets) - 1} more." if len(secrets) > 1 else ""
    notes = [
        f"**Masked, and so not reviewed:** {secrets[0]}{more}" if secrets else "",
        *caveats(material, most=1),
        f"{used.calls} calls, {escape(used.cost)}. {run.segment.remark}".strip(),
    ]
    text = report.card(run_id, outcome, notes)
    return Reply(text, report.buttons(run_id, outcome), file=whole.file(run_id))

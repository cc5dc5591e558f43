"""/draft. Work that fails goes up a tier, once, and never back to the same one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from hydra_channels.escapes import escape, shorten
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.draft import ACCEPTED, BALANCED, CONSERVATIVE, REJECTED
from hydra_gateway.workflows.draft.card import card
from hydra_gateway.workflows.draft.outputs import (
    Fact,
    Job,
    Kind,
    Lead,
    Review,
    Scouting,
    Triage,
    Work,
)
from hydra_gateway.workflows.draft.state import (
    Done,
    DraftState,
    Evidence,
)
from hydra_gateway.workflows.draft.survey import Survey, history, survey
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.roles import Tier, load_role
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import settle_check, verify
from hydra_gateway.workflows.trace import Event

_MOST_FLAGS = 40
_ALL_OF_IT = "All of it, docs included. A question is to be answered, and calls for no change."


async def workflow(run: Run) -> Reply:
    mode = run.record.options.get("mode", BALANCED)
    run.segment.remark = f"The mode is {mode}. {run.segment.remark}".strip()
    place = await run.workspace.place(shared=True)

    triage, leads = await classify_and_scout(run)
    files = await run.do("map", partial(survey, run.uses.analyst, place.directory, leads), Survey)
    state = DraftState(run.request, mode, files)

    wants_tests = any(job.kind is Kind.TESTS for job in triage.jobs)
    if wants_tests or (triage.writes and mode == CONSERVATIVE):
        await settle_check(run)
    if wants_tests:
        state.tests = await verify(run, "tests")
    await run_readers(run, state, triage)
    await draft(run, state, triage.writes)
    only_answered = any(fact.commit for fact in state.facts) and not state.failure
    if not triage.writes or (only_answered and state.drafts[-1].commit == run.record.base):
        return await card(run, replace(state, drafts=[]))

    if state.drafts:
        state.evidence = await examine(run.part("draft"), state.drafts[-1].commit)
    if not state.failure:
        state.review = await run.ask("review", "draft-reviewer", state.for_reviewer(), Review)
    is_accepted = bool(state.review and state.review.approves)
    kind, tier = ACCEPTED if is_accepted else REJECTED, state.failed_on or state.drafts[0].tier
    for_stats = Event(run.record.id, kind, "outcome", tier=tier)
    await run.do("outcome", partial(run.segment.trace.add, for_stats))

    has_a_tier_above = state.failure or any(d.tier is not Tier.STRONG for d in state.drafts)
    if not is_accepted and has_a_tier_above:
        asked = ("redo", "draft-redo", state.for_redo(), Work)
        work = await _escalate(run, *asked, None, after=state.failure)
        state.redone = _done(run, "redo", work.summary)
        state.evidence = await examine(run.part("redo"), state.redone.commit)
    return await card(run, state)


async def classify_and_scout(run: Run) -> tuple[Triage, list[Lead]]:
    """Classify the task and scout for files, side by side. The scout may fail harmlessly.

    Neither is worth a call for a review's findings, or where no model is cheaper than another.
    """
    if (paths := run.record.options.get("files")) is not None:
        is_text = paths and all(path.endswith((".md", ".rst", ".adoc")) for path in paths)
        job = Job(kind=Kind.DOCS if is_text else Kind.CODE, brief="All of it.")
        return Triage(jobs=[job]), [Lead(path=path, why="a finding is here") for path in paths]
    models = {run.assignments.of(tier) for tier in (Tier.FAST, Tier.STANDARD, Tier.STRONG)}
    if await run.do("one model", lambda: len(models) == 1 and not run.step("look"), bool):
        return Triage(jobs=[Job(kind=Kind.CODE, brief=_ALL_OF_IT)]), []

    async def look(part: Run, role: str) -> BaseModel:
        output: type[BaseModel] = Scouting if role == "draft-scout" else Triage
        return await part.ask("ask", role, run.request, output)

    roles = {"classify": "draft-classifier", "scout": "draft-scout"}
    seen = await run.each("look", roles, look, need=0)
    triage, scouting = seen.results.get("classify"), seen.results.get("scout")
    if not isinstance(triage, Triage):
        asked = ("classify", "draft-classifier", run.request, Triage)
        triage = await _escalate(run, *asked, Tier.STANDARD, after=seen.failures["classify"])
    return triage, scouting.files if isinstance(scouting, Scouting) else []


async def run_readers(run: Run, state: DraftState, triage: Triage) -> None:
    """Run the reading jobs, all at once. What they say is accepted as it is."""

    async def read(part: Run, job: Job) -> Done:
        material = ""
        if job.kind is Kind.GIT:
            gather = partial(history, await run.workspace.place(), state.survey.paths)
            material = await part.do("history", gather, str)
        elif job.kind is Kind.TESTS and state.tests:
            material = state.tests.failure or state.tests.report
        prompt, tier = state.for_reader(job, material), state.tier_for(job)
        fact = await part.ask(job.kind, f"draft-{job.kind}", prompt, Fact, tier=tier)
        return _done(part, job.kind, fact.answer, job.brief)

    has_output = state.tests and state.tests.command
    jobs = {n: job for n, job in triage.reads.items() if job.kind is not Kind.TESTS or has_output}
    if jobs:
        has_more = triage.writes or has_output
        heard = await run.each("read", jobs, read, need=0 if has_more else 1)
        state.facts += heard.results.values()
        state.unanswered += (
            f"Nobody answered “{escape(shorten(jobs[name].brief, 80))}”. {reason}"
            for name, reason in heard.failures.items()
        )


async def draft(run: Run, state: DraftState, jobs: Sequence[Job]) -> None:
    """Run the writing jobs one after another, up to the first that fails."""

    async def write(part: Run, job: Job) -> Done:
        prompt, tier = state.for_drafter(job), state.tier_for(job)
        work = await part.ask("write", f"draft-{job.kind}", prompt, Work, tier=tier)
        if work.answer:
            state.facts.append(_done(part, "write", work.answer))
        return _done(part, "write", work.summary)

    for job in jobs:
        tier = state.tier_for(job) or load_role(f"draft-{job.kind}", run.uses.settings.home).tier
        # A fan-out of one, since that remembers a failure. With no tier above, a person is asked.
        tried = await run.each(job.kind, {"draft": job}, write, need=int(tier is Tier.STRONG))
        state.drafts += tried.results.values()
        if tried.failures:
            state.failure, state.failed_on = tried.failures["draft"], tier
            return


async def examine(run: Run, head: str) -> Evidence | None:
    """Evidence on what the run has written up to a commit. Others may use the worktree too."""
    base, place = run.record.base, await run.workspace.place()
    if not (base and (change := await run.workspace.change(base, head)).files):
        return None
    check = await verify(run, "check")
    changed = [Lead(path=each.path.rpartition(" → ")[2]) for each in change.files]
    files = await run.do("map", partial(survey, run.uses.analyst, place.directory, changed), Survey)
    # Not a step: a scan that failed must not be remembered as done.
    flags = await run.uses.result_cards.warnings(place, base, head, in_a_run=True, most=_MOST_FLAGS)
    return Evidence(change, check, files, flags.text)


async def _escalate(
    run: Run, key: str, role: str, prompt: str, output: type[Output], tier: Tier | None, after: str
) -> Output:
    """Try again a tier up. If this fails too, the person hears of both failures."""
    try:
        return await run.ask(key, role, prompt, output, tier=tier)
    except StepFailed as failure:
        raise StepFailed(f"{after}\n{failure}".strip()) from None


def _done(run: Run, key: str, text: str, brief: str = "") -> Done:
    step = run.step(key)
    assert step
    return Done(Tier(step.details["tier"]), text, brief, step.details.get("after", ""))

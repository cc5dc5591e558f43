"""/draft, from top to bottom."""

from functools import partial

from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.draft import BALANCED, CONSERVATIVE, steps
from hydra_gateway.workflows.draft.card import card
from hydra_gateway.workflows.draft.outputs import Kind
from hydra_gateway.workflows.draft.state import DraftState
from hydra_gateway.workflows.draft.survey import Survey, survey
from hydra_gateway.workflows.engine.check_step import settle_check, verify
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.run import Run


async def workflow(run: Run) -> Reply:
    mode = run.record.options.get("mode", BALANCED)
    run.segment.remark = f"Mode: {mode}. {run.segment.remark}".strip()
    place = await steps.worktree(run)

    triage, leads = await steps.classify_and_scout(run)
    files = await run.do("map", partial(survey, run.uses.analyst, place.directory, leads), Survey)
    state = DraftState(run.request, mode, files)

    wants_tests = any(job.kind is Kind.TESTS for job in triage.jobs)
    if wants_tests or (triage.writes and mode == CONSERVATIVE):
        await settle_check(run)
    if wants_tests:
        state.tests = await verify(run, "tests")
    await steps.run_readers(run, state, triage)
    if not triage.writes:
        return await card(run, state)

    await steps.draft(run, state, triage.writes)
    if state.drafts:
        state.evidence = await steps.examine(
            run.part("draft"), run.uses.analyst, state.drafts[-1].commit
        )
    if not state.failure:
        state.review = await steps.review(run, state)
    is_accepted = bool(state.review and state.review.approves)
    await run.do("outcome", partial(steps.count, run, state, is_accepted))

    has_a_tier_above = state.failure or any(d.tier is not Tier.STRONG for d in state.drafts)
    if not is_accepted and has_a_tier_above:
        state.redone = await steps.redo(run, state)
        state.evidence = await steps.examine(
            run.part("redo"), run.uses.analyst, state.redone.commit
        )
    return await card(run, state)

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
    story = DraftState(run.request, mode, files)

    wants_tests = any(job.kind is Kind.TESTS for job in triage.jobs)
    if wants_tests or (triage.writes and mode == CONSERVATIVE):
        await settle_check(run)
    if wants_tests:
        story.tests = await verify(run, "tests")
    await steps.find_out(run, story, triage)
    if not triage.writes:
        return await card(run, story)

    await steps.draft(run, story, triage.writes)
    if story.drafts:
        story.evidence = await steps.examine(
            run.part("draft"), run.uses.analyst, story.drafts[-1].commit
        )
    if not story.failure:
        story.review = await steps.review(run, story)
    is_accepted = bool(story.review and story.review.verdict == "accept")
    await run.do("outcome", partial(steps.count, run, story, is_accepted))

    has_a_tier_above = story.failure or any(d.tier is not Tier.STRONG for d in story.drafts)
    if not is_accepted and has_a_tier_above:
        story.redone = await steps.redo(run, story)
        story.evidence = await steps.examine(
            run.part("redo"), run.uses.analyst, story.redone.commit
        )
    return await card(run, story)

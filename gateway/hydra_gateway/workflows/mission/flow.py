"""/mission: intake, planning, approval, dispatch, executing, synthesis and postcheck."""

import itertools
from dataclasses import replace
from functools import partial

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.engine.documents import Artifact, bullets, joined, listed, section
from hydra_gateway.workflows.engine.outputs import with_rule
from hydra_gateway.workflows.engine.patterns import agree
from hydra_gateway.workflows.engine.results import result_card
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission import plans
from hydra_gateway.workflows.mission.constitution import Constitution, check_unchanged, pin
from hydra_gateway.workflows.mission.dispatcher import Dispatcher
from hydra_gateway.workflows.mission.record import (
    MissionResult,
    Synthesis,
    postcheck,
    supervisor_context,
    write_up,
)
from hydra_gateway.workflows.mission.squads import Roster, Squads

LOOP_CEILING = 3
_RECORD = Option("record", "Record as it is")
_AT_THE_CEILING = (Option("more", "One more round"), Option(REVISE, "Give a hint"), _RECORD)


async def workflow(run: Run) -> Reply:
    await run.workspace.read_issue()
    squads = Squads(run.uses.settings, run.uses.analyst, run.uses.redactor)
    campaign, limits = run.record.options["campaign"], run.record.limits
    pinned = await pin(run)
    notes = await run.do("campaign", lambda: run.uses.campaigns.prompt_context(campaign), str)
    unchanged = partial(check_unchanged, run, pinned)
    run = replace(run, prompt_context=(pinned.prompt_context, notes), before_call=unchanged)
    roster = await run.do("squads", partial(_find_squads, run, squads), Roster)

    await _enter(run, "intake")
    intake = await plans.run_intake(run)

    await _enter(run, "planning")
    task = plans.planning_task(intake, roster, run.request, limits)
    terms = f"It asks you after {LOOP_CEILING} rounds. {pinned.label}."
    terms += f" It joins the {'new ' * (not notes)}campaign {code(campaign)}." if campaign else ""
    show = partial(plans.plan_artifact, roster=roster, limits=limits, terms=terms)
    feasible = with_rule(plans.Plan, partial(plans.plan_fault, roster))
    plan = await agree(run, "plan", "mission-planner", task, feasible, show)
    await _enter(run, "approval")

    dispatching = Dispatcher(run, plan, roster, squads)
    outcome = await _rounds(run, dispatching, pinned)
    return await result_card(run, await write_up(run, outcome, pinned))


async def _rounds(run: Run, work: Dispatcher, pinned: Constitution) -> MissionResult:
    """Run rounds until the postcheck passes, or an owner accepts that it does not."""
    plan, faults, corrections = work.plan, list[str](), dict[str, list[str]]()
    for number in itertools.count(1):
        this = run.part(f"round/{number}")
        await _enter(this, "dispatch")
        assignments = await work.assign(number, corrections)

        await _enter(this, "executing")
        await work.execute(number, assignments)

        await _enter(this, "synthesis")
        known = supervisor_context(run, plan, work.delivered)
        found = section("What the last postcheck found, before any rework", listed(faults))
        result = await this.ask("synthesis", "mission-synthesiser", joined(known, found), Synthesis)

        await _enter(this, "postcheck")
        check = await postcheck(this, "postcheck", known, result, plan, pinned)
        faults, corrections = check.faults(plan), check.corrections()
        if not faults:
            break
        if number >= LOOP_CEILING:
            news = f"The postcheck still fails after {number} rounds."
            shown = Artifact(
                news + bullets("These are still open", faults), "postcheck", "\n\n".join(faults)
            )
            verdict = await this.gate("ceiling", shown, _AT_THE_CEILING)
            if verdict.choice == _RECORD.key:
                break
            if verdict.wants_revision:
                hint = f"The user says: {verdict.note}"
                at_fault = corrections or work.delivered
                corrections = {name: [*corrections.get(name, ()), hint] for name in at_fault}
    return MissionResult(plan, work.delivered, result, check, number)


async def _find_squads(run: Run, squads: Squads) -> Roster:
    """Find the squads and store them with the run, so those that work are those approved."""
    roster = await squads.discover()
    if not await run.workspace.tree():
        for name in [name for name, squad in roster.squads.items() if squad.builds]:
            del roster.squads[name]
            roster.left_out[name] = "It builds, and this is no git repository with a commit."
    if not roster.squads:
        raise TurnError("No squad can work. /squads says why.")
    return roster


async def _enter(run: Run, phase: str) -> None:
    await run.do(f"phase/{phase}", lambda: run.note("phase", phase))

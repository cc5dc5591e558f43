"""/recipe run: each step of a saved procedure in turn, and then the shared verify step."""

import re
from functools import partial

from pydantic import Field

from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.build.repair import DesignConflict, make_it_pass
from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, listed
from hydra_gateway.workflows.engine.outputs import Written
from hydra_gateway.workflows.engine.patterns import agree
from hydra_gateway.workflows.engine.results import learn, result_card
from hydra_gateway.workflows.engine.run import Run

_NUMBERED = re.compile(r"^(?:\d{1,2}[.)]|[-*•–])[ \t]+", re.MULTILINE)
_OPTIONS_TO_GO_ON = (Option(REVISE, "Give a hint"), Option("skip", "Skip this step"))


class Followed(Written):
    may_be_prose = False  # Only its own word tells whether the step was done.
    summary: str = Field(description="What you did and saw, in one or two sentences.")
    blocked: bool = Field(False, description="True if the step could not be done as written.")


async def workflow(run: Run) -> Reply:
    await run.workspace.require_git()
    record = run.record
    wanted = f"## The procedure\n\n{run.request}"
    if given := record.options["arguments"]:
        wanted += f"\n\n## For this time, the user adds\n\n{given}"
    done: list[str] = []
    for number, step in enumerate(_NUMBERED.split(record.request)[1:] or [record.request], 1):
        so_far = listed(done) or " Nothing."
        task = f"{wanted}\n\n## Done already\n{so_far}\n\n## Your step, number {number}\n\n{step}"
        asked = ("recipe-follower", task, Followed, partial(_if_blocked, number))
        followed = await agree(run, f"step/{number}", *asked, _OPTIONS_TO_GO_ON)
        done.append(f"{'Skipped: ' * followed.blocked}{followed.summary}")
    report = f"It followed {brief(record.options['name'])}.{bullets('It did this', done, 8)}"
    if all(each.before == each.after for each in run.workspace.writes()):
        return await result_card(run, report)
    try:
        judged = await make_it_pass(run, "verify", wanted, [])
    except DesignConflict as conflict:
        return await result_card(run, f"{report}\nThe recipe does not fit: {brief(str(conflict))}")
    verdict = "" if judged.passed else "It does not pass.\n"
    lessons = await learn(run, judged.judgement.lessons)
    return await result_card(run, f"{report}\n{verdict}{judged.report}{lessons}")


def _if_blocked(number: int, followed: Followed) -> Artifact | None:
    news = f"Step {number} is blocked. {brief(followed.summary, 500)}"
    return Artifact(news) if followed.blocked else None

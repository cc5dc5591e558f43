"""Verifying a change, and mending it a few times before asking what to do."""

import itertools

from hydra_gateway.workflows.build.answers import Work
from hydra_gateway.workflows.engine.documents import Artifact, listed
from hydra_gateway.workflows.engine.patterns import gives_up, owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import Judged, judge

MOST_REPAIRS = 3


class DesignConflict(Exception):
    """The approved plan cannot work. The text is the evidence."""


async def make_it_pass(run: Run, key: str, wanted: str, tried: list[str]) -> Judged:
    """Verify, and add each repair to `tried`. It has not passed only if an owner said to stop."""
    for number in itertools.count(1):
        judged = await judge(run, f"{key}/{number}", f"{wanted}\n\n{owners_notes(run)}")
        if judged.passed:
            break
        if judged.judgement.outcome == "design_conflict":
            raise DesignConflict(f"{judged.judgement.summary}\n\n{judged.evidence}")
        if number > 1 and (number - 1) % MOST_REPAIRS == 0:
            summary = f"It still fails after {number - 1} repairs.\n{judged.report}"
            stuck = Artifact(summary, "verification", judged.evidence)
            if await gives_up(run, f"{key}/{number}/stuck", stuck, "Keep trying"):
                break
        task = (
            f"{wanted}\n\n{owners_notes(run)}\n\n## What is wrong\n\n{judged.evidence}\n\n"
            f"## Repairs that were tried already\n{listed(tried) or ' None.'}"
        )
        tried.append(await carry_out(run, f"{key}/{number}/repair", "build-repairer", task))
    return judged


async def carry_out(run: Run, key: str, role: str, task: str) -> str:
    work = await run.ask(key, role, task, Work)
    if work.design_conflict:
        raise DesignConflict(work.summary)
    return work.summary

"""/retro: what finished runs have to teach, read from their traces."""

from typing import Annotated

from pydantic import BaseModel, Field

from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.memory.notebook import LONGEST, Kind
from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, document
from hydra_gateway.workflows.engine.outputs import cut_to
from hydra_gateway.workflows.engine.patterns import agree
from hydra_gateway.workflows.engine.results import learn, result_card
from hydra_gateway.workflows.engine.run import Run

_LONGEST_ACCOUNTS = 100_000
_Few = Annotated[list[str], cut_to(3)]
_OPTIONS = (Option("keep", "Keep these"), Option(REVISE, "Revise"))


class Retro(BaseModel):
    summary: str = Field(description="How it went, in two sentences.")
    what_worked: list[str] = []
    what_cost_time: list[str] = Field([], description="Each with the step that shows it.")
    lessons: _Few = Field([], description="Up to three. Each makes sense by itself.")
    follow_ups: _Few = Field([], description="Up to three pieces of work that were left undone.")


async def workflow(run: Run) -> Reply:
    def gather() -> str:
        past = list(filter(None, map(run.uses.reports.records.get, run.record.options["runs"])))
        share = _LONGEST_ACCOUNTS // max(1, len(past))
        return "\n\n".join(clipped(run.uses.reports.handoff(each), share) for each in past)

    accounts = await run.do("gather", gather, str)
    retro = await agree(run, "retro", "retro-reviewer", accounts, Retro, _to_keep, _OPTIONS)
    if not _to_keep(retro):
        await run.keep("retro/1/file", _shown(retro), send=True)
    project = str((await run.workspace.project()).path)

    def add_follow_ups() -> None:
        for item in retro.follow_ups:
            run.uses.notebook.add(project, Kind.ITEM, item[: LONGEST[Kind.ITEM]])

    await run.do("follow-ups", add_follow_ups)
    kept = await learn(run, retro.lessons) + bullets("It added to /backlog", retro.follow_ups)
    return await result_card(run, brief(retro.summary) + kept)


def _to_keep(retro: Retro) -> Artifact | None:
    """An owner sees whatever would be kept, since those runs may have read untrusted code."""
    return _shown(retro) if retro.lessons or retro.follow_ups else None


def _shown(retro: Retro) -> Artifact:
    lessons = bullets("Later runs would be told", retro.lessons, length=400)
    summary = brief(retro.summary) + lessons + bullets("/backlog would get", retro.follow_ups)
    return Artifact(summary, "retro", document("Retrospective", retro))

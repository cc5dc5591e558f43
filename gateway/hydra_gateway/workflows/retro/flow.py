"""/retro: what finished runs have to teach, read from their traces."""

from typing import Annotated

from pydantic import BaseModel, Field

from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.memory.notebook import LONGEST, Kind
from hydra_gateway.workflows.engine.artifacts import Artifact, Verdict
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.lessons import learn
from hydra_gateway.workflows.engine.outputs import cut_to
from hydra_gateway.workflows.engine.patterns import result_card, until_approved
from hydra_gateway.workflows.engine.run import Run

_LONGEST_ACCOUNTS = 100_000
_Few = Annotated[list[str], cut_to(3)]
_KEEP = Option("keep", "Keep these")
_OPTIONS = (_KEEP, Option(REVISE, "Revise"))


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

    async def attempt(key: str, task: str) -> tuple[Retro, Verdict]:
        retro = await run.ask(key, "retro-reviewer", task, Retro)
        shown = Artifact(_summary(retro), "retro", document("Retrospective", retro))
        if retro.lessons or retro.follow_ups:  # Those runs may have read untrusted code.
            return retro, await run.gate(f"{key}/gate", shown, _OPTIONS)
        await run.keep(f"{key}/file", shown, send=True)
        return retro, Verdict(_KEEP.key, "")

    retro = await until_approved("retro", await run.do("gather", gather, str), attempt)
    project = str((await run.workspace.project()).path)

    def add_follow_ups() -> None:
        for item in retro.follow_ups:
            run.uses.notebook.add(project, Kind.ITEM, item[: LONGEST[Kind.ITEM]])

    await run.do("follow-ups", add_follow_ups)
    kept = await learn(run, retro.lessons) + bullets("Added to /backlog", retro.follow_ups)
    return await result_card(run, brief(retro.summary) + kept)


def _summary(retro: Retro) -> str:
    lessons = "".join(f"\n• {brief(each, 400)}" for each in retro.lessons)
    return (
        brief(retro.summary)
        + (lessons and f"\nLessons for later runs:{lessons}")
        + bullets("For the backlog", retro.follow_ups)
    )

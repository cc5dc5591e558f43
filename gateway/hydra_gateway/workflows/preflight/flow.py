"""/preflight, from top to bottom."""

from dataclasses import replace
from functools import partial

from hydra_channels.quoting import escape
from hydra_gateway.analysis.analyst import Analyst
from hydra_gateway.analysis.reports import Probe
from hydra_gateway.delivery.post import Reply
from hydra_gateway.turns.runner import TurnError
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.asking import StepFailed
from hydra_gateway.workflows.engine.patterns import result_card
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.preflight.marks import Reading, doubtful_first, for_model, report


async def workflow(run: Run, analyst: Analyst) -> Reply:
    project = await run.bench.project()
    name = escape(project.name)
    found = await run.do("probe", partial(analyst.probes, project.path), tuple[Probe, ...])
    if not (probes := doubtful_first(found)):
        nothing = f"{name} names no runtime, dependency, variable or service that I can probe."
        return Reply(f"**{run.record.name}** · {nothing}")

    try:
        reading = await run.ask("read", "preflight-reader", for_model(probes, run.request), Reading)
        marks, trouble = reading.marks, ""
    except (StepFailed, TurnError) as failure:
        marks, trouble = [], f"\nNo model has read these, so versions are not judged. {failure}"

    text, whole = report(probes, marks)
    card = await result_card(run, f"{name}: {text}{trouble}")
    return replace(card, file=Artifact(text, "preflight", whole).file(run.record.id))

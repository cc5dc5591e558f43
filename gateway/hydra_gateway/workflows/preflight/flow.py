"""/preflight, from top to bottom."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from hydra_channels.escapes import escape, shorten
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.tools.analysis.reports import Probe
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.documents import Artifact, joined, section
from hydra_gateway.workflows.engine.results import result_card
from hydra_gateway.workflows.engine.run import Run

MOST_READ = 150
_MOST_SHOWN = 8
# The worst first. A probe that no model has marked goes by what Hydra itself saw.
_SIGNS = {
    "broken": "❌",
    "missing": "❌",
    "risky": "⚠️",
    "not probed": "❔",
    "found": "•",
    "compatible": "✅",
}
_UNMARKED = {False: "missing", None: "not probed", True: "found"}


class Mark(BaseModel):
    number: int = Field(description="The probe's.")
    status: Literal["compatible", "risky", "broken"]
    reason: str = Field(default="", description="Why, and what to do. Empty if compatible.")


class Reading(BaseModel):
    marks: list[Mark] = Field(min_length=1, max_length=2 * MOST_READ, description="One a probe.")


def for_model(probes: Sequence[Probe], request: str) -> str:
    lines = "\n".join(f"{n}. {probe.line}" for n, probe in enumerate(probes[:MOST_READ], 1))
    key = "Each is: kind, name, (what is wanted), what was found."
    return joined(section("The probes", joined(key, lines)), section("The user adds", request))


def report(probes: Sequence[Probe], marks: Sequence[Mark]) -> tuple[str, str]:
    """A few lines for the chat, and a document with every probe unless those lines have them."""
    by_number = {mark.number: mark for mark in marks if mark.number <= MOST_READ}
    rows = [_row(probe, by_number.get(number)) for number, probe in enumerate(probes, 1)]
    rows.sort(key=lambda row: list(_SIGNS).index(row[0]))
    counts = Counter(status for status, _ in rows)
    heading = ", ".join(f"{count} {status}" for status, count in counts.items()) + "."
    lines = [f"{_SIGNS[status]} {status}: {line}" for status, line in rows]
    if len(lines) <= _MOST_SHOWN:
        return "\n".join((heading, *lines)), ""
    more = f"And {len(lines) - _MOST_SHOWN} more in the file."
    whole = "\n".join((f"# Preflight\n\n{heading}\n", *(f"- {line}" for line in lines)))
    return "\n".join((heading, *lines[:_MOST_SHOWN], more)), whole


def _row(probe: Probe, mark: Mark | None) -> tuple[str, str]:
    if not mark:
        return _UNMARKED[probe.present], probe.line
    # A model's word does not clear what Hydra did not find.
    status = "risky" if mark.status == "compatible" and not probe.present else mark.status
    reason = escape(shorten(mark.reason, 200))
    return status, f"{probe.line.rstrip('.')}. {reason}".strip()


async def workflow(run: Run) -> Reply:
    project = await run.workspace.project()
    name = escape(project.name)
    found = await run.do("probe", partial(run.uses.analyst.probes, project.path), tuple[Probe, ...])
    # The doubtful first, so that those past the limit of what a model reads matter least.
    if not (probes := sorted(found, key=lambda probe: list(_UNMARKED).index(probe.present))):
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

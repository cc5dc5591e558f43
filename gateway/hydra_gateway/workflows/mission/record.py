"""The decision record, and the few lines that stand for it in chat."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hydra_channels.escapes import escape, verbatim
from hydra_gateway.base.text import counted
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.campaigns import LONGEST_NOTE
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission.boundary import Boundary
from hydra_gateway.workflows.mission.constitution import Constitution
from hydra_gateway.workflows.mission.messages import Content
from hydra_gateway.workflows.mission.plans import Plan
from hydra_gateway.workflows.mission.squad_work import Delivery
from hydra_gateway.workflows.mission.synthesis import Postcheck, Synthesis

_MOST_NOTES = 3
_LONGEST_SHOWN = 3500


@dataclass(frozen=True)
class MissionResult:
    plan: Plan
    delivered: Mapping[str, Delivery]
    result: Synthesis
    check: Postcheck
    rounds: int

    @property
    def verdict(self) -> str:
        met, broken = sum(each.met for each in self.check.criteria), len(self.check.violations)
        word = "did not pass" if self.check.faults(self.plan) else "passed"
        rules = f", {counted(broken, 'rule')} broken" if broken else ""
        return f"The postcheck {word}: {met} of {len(self.plan.criteria)} criteria met{rules}."


async def write_up(
    run: Run, outcome: MissionResult, pinned: Constitution, boundary: Boundary
) -> str:
    """Sends the record, leaves the campaign its notes, and returns the text of the result card."""
    campaign, result = run.record.options.get("campaign"), outcome.result
    notes = [f"{outcome.plan.goal} Outcome: {result.decision} {outcome.verdict}"]
    notes += result.campaign_notes[:_MOST_NOTES]

    async def compose() -> list[str]:
        texts = [_card(outcome), _document(run, outcome, pinned), *notes]
        return list((await boundary.clean(texts))[0])

    card, whole, *shared = await run.do("record/text", compose, list[str])
    await run.keep("record", Artifact(card, "decision-record", whole), send=True)

    def deliver() -> None:
        for text in _deliverables(outcome):
            cut = "\n\n… The rest is in the record." * (len(text) > _LONGEST_SHOWN)
            run.segment.progress.tell(Reply(verbatim(text[:_LONGEST_SHOWN]) + cut))

    await run.do("record/deliverables", deliver)
    if not campaign:
        return card

    def share() -> None:
        for note in shared:
            run.uses.campaigns.add(campaign, note, run.record.id)

    await run.do("record/notes", share)
    # What will steer later missions must not go in unseen.
    heading = f"Noted for the campaign {escape(campaign)}"
    return card + bullets(heading, shared, len(shared), LONGEST_NOTE)


def _deliverables(outcome: MissionResult) -> Iterator[str]:
    """Finished texts, each by itself so that it can be copied, and what no other squad took up."""
    taken_up = {name for order in outcome.plan.orders for name in order.needs}
    for name, delivery in outcome.delivered.items():
        if isinstance(sent := delivery.envelope.message, Content):
            yield from (f"**{escape(each.name)}**\n\n{each.text}" for each in sent.pieces)
            yield from filter(None, [bullets("To confirm first", sent.to_confirm, 10, 300).strip()])
        elif name not in taken_up and not delivery.built:
            yield document(f"From {escape(name)}", sent)


def _card(outcome: MissionResult) -> str:
    lines = [brief(outcome.result.decision, 400), outcome.verdict]
    for name, delivery in outcome.delivered.items():
        if built := delivery.built:
            state = "" if built.verified else " (not verified)"
            lines.append(f"**{escape(name)}**{state}: {built.report}")
    faults = bullets("Open", outcome.check.faults(outcome.plan), 3)
    return "\n".join(lines) + faults + bullets("Next", outcome.result.next_steps, 3)


def _document(run: Run, outcome: MissionResult, pinned: Constitution) -> str:
    record, plan, check = run.record, outcome.plan, outcome.check
    campaign = record.options.get("campaign")
    facts = (
        f"- Goal: {plan.goal}",
        f"- {outcome.verdict} Rounds: {outcome.rounds}.",
        f"- Constitution: SHA-256 `{pinned.sha256}`" if pinned.text else "- No constitution",
        *([f"- Changes to it that an owner answered: {pinned.changes}"] if pinned.changes else []),
        *([f"- Campaign: {campaign}"] if campaign else []),
    )
    judged = [
        f"- {'Met' if c.met else '**Not met**'}: {plan.criteria[c.criterion - 1]} ({c.evidence})"
        for c in check.criteria
    ]
    judged += (f"- **Broken**: {each.rule} ({each.evidence})" for each in check.violations)
    rows = ["| Squad | Sent | Redactions | Share | Used |", "|---|---|---|---|---|"]
    for order in plan.orders:
        sent, share = outcome.delivered[order.squad].envelope, plan.share(order)
        used = run.segment.trace.used(record.id, f"squad/{order.squad}/")
        cells = (
            sent.type,
            sent.redactions,
            f"{share:.0%}",
            record.limits.share(share).against(used),
        )
        rows.append(f"| {order.squad} | {' | '.join(map(str, cells))} |")
    sections = [
        document(f"Decision record of {record.name}", outcome.result).strip(),
        *("## Standing", "\n".join(facts), "## Postcheck", "\n".join(judged)),
        *("## Squads", "\n".join(rows)),
    ]
    for name, delivery in outcome.delivered.items():
        sent = delivery.envelope
        sections.append(document(f"From {name}: {sent.type}", sent.message).strip())
        if built := delivery.built:
            sections += (f"## The build: {'' if built.verified else 'not '}verified", built.report)
    return "\n\n".join(sections) + "\n"

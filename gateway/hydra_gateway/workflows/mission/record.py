"""A mission's decision record: what it says, whether it holds, and how it reaches the chat."""

from collections.abc import Iterator, Mapping

from pydantic import BaseModel, Field

from hydra_channels.escapes import escape, verbatim
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import counted
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.campaigns import LONGEST_NOTE
from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, document
from hydra_gateway.workflows.engine.outputs import with_rule
from hydra_gateway.workflows.engine.patterns import owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission import boundary
from hydra_gateway.workflows.mission.constitution import Constitution, check_unchanged
from hydra_gateway.workflows.mission.dispatcher import Delivery
from hydra_gateway.workflows.mission.messages import Content, Line, Lines, Name, SomeLines
from hydra_gateway.workflows.mission.plans import Plan


class Synthesis(BaseModel):
    decision: Line = Field(description="What was decided or delivered, in one or two sentences.")
    reasons: SomeLines = Field(description="Each names the squad that it rests on.")
    alternatives: Lines = Field(default=[], description="What was considered, and why it lost.")
    disagreements: Lines = Field(default=[], description="Between squads, and what you went by.")
    risks: Lines = []
    next_steps: Lines = Field(default=[], description="For the user, the first one first.")
    campaign_notes: Lines = Field(
        default=[], description="Up to three facts that a later mission must know. Often none."
    )


class Judged(BaseModel):
    criterion: int = Field(description="Its number.")
    met: bool
    evidence: Line


class Violation(BaseModel):
    rule: Line = Field(description="Quoted from the constitution or the plan's constraints.")
    evidence: Line


class Rework(BaseModel):
    squad: Name
    instruction: Line


class Postcheck(BaseModel):
    criteria: list[Judged] = Field(max_length=8)
    violations: list[Violation] = Field(max_length=20)
    rework: list[Rework] = Field(default=[], max_length=16)

    @property
    def approves(self) -> bool:
        return not self.violations and all(each.met for each in self.criteria)

    def gap(self, plan: Plan) -> str | None:
        count, squads = len(plan.criteria), [order.squad for order in plan.orders]
        if sorted(each.criterion for each in self.criteria) != list(range(1, count + 1)):
            return f"must judge each of the criteria 1 to {count}, once"
        is_astray = any(each.squad not in squads for each in self.rework)
        return f"can give rework only to {', '.join(squads)}" if is_astray else None

    def faults(self, plan: Plan) -> list[str]:
        """It has passed if there are none. Code decides that, not the model."""
        broken = (f"Breaks “{each.rule}”: {each.evidence}" for each in self.violations)
        unmet = (each for each in self.criteria if not each.met)
        return [
            *broken,
            *(f"Not met: {plan.criteria[c.criterion - 1]} ({c.evidence})" for c in unmet),
        ]

    def corrections(self) -> dict[str, list[str]]:
        return {
            squad: [each.instruction for each in self.rework if each.squad == squad]
            for squad in (each.squad for each in self.rework)
        }


def supervisor_context(run: Run, plan: Plan, delivered: Mapping[str, Delivery]) -> str:
    """All that the supervisor knows. Of the squads' work, that is only what passed the boundary."""
    sections = [f"## The user's request\n\n{run.request}", document("The approved plan", plan)]
    sections += (owners_notes(run), "# What the squads sent")
    for name, delivery in delivered.items():
        sections.append(delivery.envelope.for_a_prompt)
        if built := delivery.built:
            state = "verified" if built.verified else "NOT verified"
            sections.append(f"## Hydra's own record of {name}'s build: {state}\n\n{built.evidence}")
    return "\n\n".join(filter(None, sections))


async def postcheck(
    run: Run, key: str, known: str, result: Synthesis, plan: Plan, pinned: Constitution
) -> Postcheck:
    """Check the synthesis, again if a changed constitution was adopted while it ran."""
    whole = with_rule(Postcheck, lambda check: check.gap(plan))
    task = f"{known}\n\n{document('The result to check', result)}"

    async def read(part: Run) -> Postcheck | None:
        await check_unchanged(run, pinned)
        against = await part.do("against", lambda: pinned.sha256, str)
        check = await part.ask("read", "mission-postchecker", task, whole)
        await check_unchanged(run, pinned)
        return check if await part.do("stands", lambda: against == pinned.sha256, bool) else None

    version = 1
    while not (check := await read(run.part(f"{key}/{version}"))):
        version += 1
    return check


_MOST_NOTES = 3
_LONGEST_SHOWN = 3500


@frozen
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


async def write_up(run: Run, outcome: MissionResult, pinned: Constitution) -> str:
    """Sends the record, leaves the campaign its notes, and returns the text of the result card."""
    campaign, result = run.record.options.get("campaign"), outcome.result
    notes = [f"{outcome.plan.goal} Outcome: {result.decision} {outcome.verdict}"]
    notes += result.campaign_notes[:_MOST_NOTES]

    async def compose() -> list[str]:
        texts = [_card(outcome), _document(run, outcome, pinned), *notes]
        return list((await boundary.clean(run, texts))[0])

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
    heading = f"It noted this for the campaign {escape(campaign)}"
    return card + bullets(heading, shared, len(shared), LONGEST_NOTE)


def _deliverables(outcome: MissionResult) -> Iterator[str]:
    """Finished texts, each by itself so that it can be copied, and what no other squad took up."""
    taken_up = {name for order in outcome.plan.orders for name in order.needs}
    for name, delivery in outcome.delivered.items():
        if isinstance(sent := delivery.envelope.message, Content):
            yield from (f"**{escape(each.name)}**\n\n{each.text}" for each in sent.pieces)
            if sent.to_confirm:
                yield bullets("Confirm this first", sent.to_confirm, 10, 300).strip()
        elif name not in taken_up and not delivery.built:
            yield document(f"From {escape(name)}", sent)


def _card(outcome: MissionResult) -> str:
    lines = [brief(outcome.result.decision, 400), outcome.verdict]
    for name, delivery in outcome.delivered.items():
        if built := delivery.built:
            state = "" if built.verified else " (not verified)"
            lines.append(f"**{escape(name)}**{state}: {built.report}")
    faults = bullets("These are still open", outcome.check.faults(outcome.plan), 3)
    return "\n".join(lines) + faults + bullets("Do this next", outcome.result.next_steps, 3)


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
        spent = record.limits.share(share).against(used)
        rows.append(f"| {order.squad} | {sent.type} | {sent.redactions} | {share:.0%} | {spent} |")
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

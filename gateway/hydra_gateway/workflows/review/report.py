"""A review's result: a card for a phone, and the whole of it as a file."""

from collections import Counter
from collections.abc import Mapping

from hydra_channels.escapes import block, code, escape
from hydra_channels.protocol import Button
from hydra_gateway.workflows.engine.documents import brief, joined, prose, section
from hydra_gateway.workflows.review.findings import Finding, ReviewResult, Severity, Status, Tension

_ACTIONS, _TENSIONS = 3, 2


def card(run_id: int, outcome: ReviewResult, notes: list[str]) -> str:
    top = outcome.findings[:_ACTIONS]
    tensions = sorted(outcome.tensions, key=lambda t: not t.between_vendors)
    more = len(outcome.findings) - len(top)
    heading = (
        f"**Review {run_id}: {outcome.verdict}** · {outcome.subject.label}",
        brief(outcome.summary, 280),
        _progress(outcome),
    )
    actions = (
        f"**{each.number}. {brief(each.title, 80)}**\n{_about(each, outcome, 50)}" for each in top
    )
    remarks = (
        *(_tension(each, 160) for each in tensions[:_TENSIONS]),
        f"No answer came from {', '.join(outcome.absent)}." if outcome.absent else "",
        f"The report has {more} more." if more else "",
        *notes,
    )
    blocks = (heading, tuple(actions) or ("There are no findings.",), remarks)
    return joined(*(joined(*lines, between="\n") for lines in blocks))


def buttons(run_id: int, outcome: ReviewResult) -> tuple[Button, ...]:
    """A review's buttons. Each names its review, so that it means the same after later ones."""
    if not (outcome.subject.tree and outcome.findings):
        return ()
    numbers = [str(each.number) for each in outcome.findings[:_ACTIONS]]
    fixes = {f"Fix {number}": number for number in numbers}
    if len(numbers) > 1:
        fixes[f"Fix 1-{numbers[-1]}"] = " ".join(numbers)
    return (
        *(Button(label, f"/fix {which} of {run_id}") for label, which in fixes.items()),
        Button("Review again", f"/review again {run_id}"),
    )


def document(run_id: int, outcome: ReviewResult, scan: Mapping[str, list[str]]) -> str:
    sections = {
        "Findings": [_in_full(each, outcome) for each in outcome.findings] or ["None."],
        f"Since review {outcome.subject.earlier}": [
            f"- {each.number}, {brief(each.title, 300)}: **{each.status}**. "
            + brief(each.evidence, 600)
            for each in outcome.revisited
        ],
        "Tensions": [f"- {_tension(each, 2000)}{_sides(each)}" for each in outcome.tensions],
        "Dismissed by the chair": [
            f"- {brief(title, 300)}: {brief(why, 2000)}" for title, why in outcome.dismissed
        ],
        **{heading: [f"- {line}" for line in lines] for heading, lines in scan.items()},
        "The council": [
            *(f"- {name}: {escape(model)}" for name, model in outcome.models.items()),
            *(f"- {name}: absent. {why}" for name, why in outcome.absent.items()),
        ],
    }
    opening = (
        f"# Review {run_id}: {outcome.verdict}",
        f"{outcome.mode.capitalize()} review of {outcome.subject.label}.",
        prose(outcome.summary),
        _progress(outcome),
    )
    body = (section(name, "\n".join(lines).strip()) for name, lines in sections.items())
    closing = (
        "Models wrote the findings. Hydra checked that each cited line exists and ran each command "
        f"shown, but not what is said of them. `/fix <n> of {run_id}` hands one to /draft.\n"
    )
    return joined(*opening, *body, closing)


def _in_full(finding: Finding, outcome: ReviewResult) -> str:
    parts = (
        f"### {finding.number}. {brief(finding.title, 300)}",
        _about(finding, outcome, 300),
        f"Raised by: {', '.join(finding.raised_by)}." if finding.raised_by else "",
        prose(finding.problem),
        finding.evidence and block(finding.evidence),
        finding.fix and f"**Fix:** {prose(finding.fix)}",
    )
    return joined(*parts) + "\n"


def _about(finding: Finding, outcome: ReviewResult, width: int) -> str:
    place = finding.place if len(finding.place) <= width else f"…{finding.place[-width:]}"
    is_new = outcome.subject.earlier and not finding.earlier
    is_grave = finding.severity is Severity.HIGH
    facts = (
        place and code(place) + (f" (**{finding.miscited}**)" if finding.miscited else ""),
        finding.severity,
        f"{finding.effort} effort",
        _support(finding, outcome),
        "reproduced" if finding.evidence else "not reproduced" * (outcome.could_run and is_grave),
        finding.remark,
        "new" if is_new else finding.earlier and f"was {finding.earlier}",
    )
    return " · ".join(map(str, filter(None, facts)))


def _support(finding: Finding, outcome: ReviewResult) -> str:
    count, present = len(set(finding.raised_by) & set(outcome.advisors)), len(outcome.advisors)
    if count > 1:
        return f"{count} of {present} agree{', across vendors' if finding.across_vendors else ''}"
    if count:
        return f"1 of {present} raised it"
    if finding.raised_by:
        return "from cross-examination"
    return "" if finding.earlier else "from the chair alone"


def _progress(outcome: ReviewResult) -> str:
    if not (earlier := outcome.subject.earlier):
        return ""
    counts = Counter(each.status for each in outcome.revisited)
    new = sum(not each.earlier for each in outcome.findings)
    unsure = f", {counts[Status.UNSURE]} unsure" if counts[Status.UNSURE] else ""
    return (
        f"Since review {earlier}: {counts[Status.FIXED]} fixed, "
        f"{counts[Status.REMAINING]} remaining, {new} new{unsure}."
    )


def _tension(tension: Tension, length: int) -> str:
    lead = "Vendors disagree" if tension.between_vendors else "Tension"
    return f"{lead}: {brief(tension.text, length)}"


def _sides(tension: Tension) -> str:
    one, other = map(", ".join, tension.sides)
    return f" ({one} against {other})" if one and other else ""

"""Who sits on the council, and the gate that says who will see what."""

import asyncio
import os
import re
from collections.abc import Mapping
from pathlib import Path

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import counted, sha256
from hydra_gateway.core.decisions import Option
from hydra_gateway.tools.agents.model_offers import estimate
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import shown
from hydra_gateway.tools.workspace.projects import tracking_checkout
from hydra_gateway.workflows.engine.documents import Artifact, joined, some
from hydra_gateway.workflows.engine.roles import Tier, load_role
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.review.findings import Subject
from hydra_gateway.workflows.review.material import Material
from hydra_gateway.workflows.review.order import Order

CHAIR = "chair"
_STANDARD = ("failures", "readability", "security")
_DEEP = ("simplicity", "architecture", "performance")
_EXAMINERS = ("contradictions", "priorities", "devils-advocate")
_ONE_VENDOR = Option("one", "Start, one vendor")
_ROUNDS = range(2, 9)
_MANY_LINES, _MANY_FILES = 400, 15
_SENSITIVE = re.compile(
    r"(?i)(?<![a-z])(auth(?!ors?\b)|login|passw|crypt|permission|payment|billing|migration)"
)


@frozen
class Council:
    mode: str
    advisors: tuple[str, ...]
    examiners: tuple[str, ...]
    second: str = ""
    """The other vendor's agent and model, if there is one."""

    @classmethod
    def of(cls, mode: str, order: Order, second: str = "") -> "Council":
        if mode != "deep":
            return cls(mode, _STANDARD, (), second)
        return cls(mode, (*_STANDARD, *_DEEP), () if order.no_cross else _EXAMINERS, second)

    @property
    def members(self) -> tuple[str, ...]:
        return (*self.advisors, *self.examiners, CHAIR)


def role_of(member: str) -> str:
    return f"review-{member}"


async def reasons_to_go_deep(subject: Subject, material: Material, analyst: Analyst) -> list[str]:
    """Why a deep review is advised, in Markdown. No model is asked before the gate."""
    reasons = []
    if material.lines > _MANY_LINES or len(material.files) > _MANY_FILES:
        reasons.append("it is large")
    if sensitive := next(filter(_SENSITIVE.search, material.files), None):
        reasons.append(f"{shown(sensitive)} looks sensitive")
    if material.dangers:
        reasons.append("the guard found a dangerous pattern")
    if subject.base and subject.project:
        folder = Path(subject.project)
        root = await asyncio.to_thread(tracking_checkout, folder, os.environ) or folder
        report = await analyst.sentinel(root, subject.base, subject.tree)
        reasons += (f"{shown(path)} is widely imported" for path in report.risky[:1])
        reasons += ["the sentinel has flagged it"] if report.flags else []
    return reasons


async def convene(
    run: Run, subject: Subject, material: Material, reasons: list[str], *, may_run: bool
) -> Council:
    """Ask an owner. The answer holds for these providers, so other settings ask again."""
    order, home = subject.order, run.uses.settings.home
    if order.one_vendor:
        run.assignments.keep_to_one_vendor()
    offers, found = await run.assignments.providers(), None
    if not (order.one_vendor or run.uses.settings.model_second):
        others = await run.assignments.alternatives(vendors=2)
        found = next((o for o in others if o.vendor != offers[Tier.STANDARD].vendor), None)
        offers[Tier.SECOND] = found or offers[Tier.SECOND]
    providers = {tier: str(offer) for tier, offer in offers.items()}
    modes, advice = ["deep" if order.is_deep else "standard"], ""
    if order.mode == "auto" and not order.is_deep:
        modes = ["deep", "standard"] if reasons else ["standard", "deep"]
        why = "; ".join(reasons) or "it is small, and nothing in it looks risky"
        advice = f"I recommend a **{modes[0]}** review, since {why}."
    councils = [Council.of(mode, order) for mode in modes]
    members = max((each.members for each in councils), key=len)
    tiers = {name: load_role(role_of(name), home).tier for name in members}
    assigned = {name: providers[tier] for name, tier in tiers.items()}
    size = len(material.code) + sum(map(len, material.texts.values()))
    said = material.texts.get("message")
    lines = (
        f"Review {subject.label}{f' ({material.size})' if material.size else ''}?",
        said and f"“{escape(shorten(said, 100))}”",
        _terms(subject),
        advice,
        *(
            f"A {each.mode} review takes {len(each.members)} calls, and any retries. "
            + estimate((offers[tiers[name]], size, _ROUNDS) for name in each.members)
            for each in councils
        ),
        *_who_sees(assigned, providers, material),
        "I chose the second vendor. `HYDRA_MODEL_SECOND` names another." if found else "",
        "Reviewers may run it in a throwaway sandbox, with no network." if may_run else "",
        *_secrets(material),
        *caveats(material),
    )
    options = [Option(mode, f"Start {mode}" if advice else "Start") for mode in modes]
    options += [_ONE_VENDOR] if found else []
    seen_by = sha256(repr((assigned, providers)))[:8]
    artifact = Artifact(joined(*lines, between="\n"))
    verdict = await run.gate(f"disclosure/{seen_by}", artifact, tuple(options))
    if verdict.choice == _ONE_VENDOR.key:
        return councils[0]
    if found:
        run.assignments.assign(found, Tier.SECOND)
        run.segment.remark = ""
    is_another = providers[Tier.SECOND] != providers[Tier.STANDARD]
    return Council.of(verdict.choice, order, providers[Tier.SECOND] if is_another else "")


def caveats(material: Material, most: int = 3) -> list[str]:
    lines = []
    if material.left_out:
        lines.append(f"This is not reviewed: {some(material.left_out, most, '; ')}.")
    if material.too_long:
        lines.append(
            f"To fit one prompt, I cut {counted(material.too_long, 'file')} short. "
            "Advisors are told to read the rest, and may not."
        )
    if material.unscanned:
        lines.append(f"I hid {counted(material.unscanned, 'other file')}, as too much to scan.")
    return lines


def _terms(subject: Subject) -> str:
    order = subject.order
    terms = {
        f"a comparison with review {subject.earlier}": subject.earlier,
        f"a focus on {order.focus}": order.focus,
        "one vendor": order.one_vendor,
        "no cross-examination": order.no_cross,
        "a transcript": order.transcript,
    }
    said = ", ".join(words for words, applies in terms.items() if applies)
    return said and f"You asked for this: {said}."


def _who_sees(
    assigned: Mapping[str, str], providers: Mapping[Tier, str], material: Material
) -> list[str]:
    what = "It goes, with the project's files to read," if material.tree else "It goes"
    lines = [f"{what} to:"]
    for provider in dict.fromkeys(assigned.values()):
        names = ", ".join(name for name, assignment in assigned.items() if assignment == provider)
        lines.append(f"- {escape(provider)}: {names}")
    if spare := [p for p in dict.fromkeys(providers.values()) if p not in assigned.values()]:
        lines.append(f"- {escape(', '.join(spare))}: only if another fails or the budget runs low")
    return [*lines[:-1], f"{lines[-1]}\n"]


def _secrets(material: Material) -> list[str]:
    lines = []
    if material.secrets:
        found = some([line.removesuffix(".") for line in material.secrets], 3, "; ")
        lines.append(f"**This is masked**, so no model sees it: {found}.")
    if material.other_secrets:
        elsewhere = counted(material.other_secrets, "possible secret")
        lines.append(f"I masked {elsewhere} in other files or in removed lines.")
    pictures = ["Pictures are sent as they are, unscanned."] if material.pictures else []
    return [*(lines or ["The scan found no secrets."]), *pictures]

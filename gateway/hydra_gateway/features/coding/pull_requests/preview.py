"""The card that shows what a first push will make public, before anything leaves."""

import hashlib
from collections.abc import Sequence

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.core.decisions import NO, REVISE, Decision, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.projects.origins import Origin
from hydra_gateway.features.coding.ship.shipper import Shipment
from hydra_gateway.tools.workspace.commits import Outgoing
from hydra_gateway.tools.workspace.git import readable

_KIND = "push preview"
_COMMITS_LISTED = 15


@frozen
class Plan:
    title: str
    """Empty where no pull request is opened."""
    body: str
    base: str
    message: str
    squash: bool
    commits: list[str]
    """The messages of all that go out, oldest first."""
    fault: str
    """Why the agent did not write it, if it did not."""

    @property
    def commit_list(self) -> str:
        lines = [f"- {escape(shorten(each.partition(chr(10))[0], 100))}" for each in self.commits]
        more = len(lines) - _COMMITS_LISTED
        return "\n".join(lines[-_COMMITS_LISTED:] + [f"- and {more} earlier"] * (more > 0))


def commits_of(shipment: Shipment, out: Outgoing, message: str, known: Sequence[str]) -> list[str]:
    """The messages of the commits that are in none of `known`, the one to be made last. Blocks."""
    git = shipment.place.in_git().checkout()
    log = git.paths("log", "-z", "--reverse", "--format=%B", *out.parents, "--not", *known)
    return [readable(each).strip() for each in log if each] + [message] * (
        not out.is_committed(git)
    )


def revisions(progress: Progress) -> list[Decision]:
    return [each for each in progress.answers() if (each.kind, each.answer) == (_KIND, REVISE)]


async def confirm_plan(shipment: Shipment, plan: Plan, origin: Origin) -> bool:
    """Ask an owner. Returns whether it is to be a draft."""
    branch = code(shipment.place.in_git().branch)
    if plan.title:
        target = f"{code(plan.base)} of {escape(origin.known_forge().repository)}"
        lines = [
            f"Open this pull request on {origin.name}, from {branch} into {target}?",
            f"**{escape(plan.title)}**",
            block(plan.body),  # As its source, in which no link or picture can hide anything.
        ]
        options = [Option("open", "Open it"), Option("draft", "Draft")]
    else:
        lines = [f"Push {branch} to {origin.name}? It starts from {code(plan.base)}."]
        options = [Option("open", "Push it")]
    if len(plan.commits) == 1:
        lines.append(f"1 commit:\n{block(plan.commits[0])}")
    elif plan.commits:
        lines.append(f"{len(plan.commits)} commits:\n{plan.commit_list}\n")
    lines += (shipment.change.summary, "", *dict.fromkeys(shipment.notes), plan.fault)
    exactly = (
        plan,
        shipment.change.key,
        shipment.onto,
        origin.url,
        len(revisions(shipment.progress)),
    )
    question = Question(
        _KIND,
        "\n".join(lines).strip(),
        (*options, Option(REVISE, "Revise"), Option(NO, "Cancel")),
        hashlib.sha256(ascii(exactly).encode()).hexdigest(),
    )
    return (await shipment.progress.confirm(question, shipment.refusal)).answer == "draft"

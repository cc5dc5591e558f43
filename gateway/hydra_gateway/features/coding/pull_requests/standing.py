"""Where a pull request stands on its forge, and that in words."""

import hashlib
from collections.abc import Sequence
from typing import Any

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import DAY, MINUTE
from hydra_gateway.features.coding.pull_requests.watches import Ci, Seen, Watch
from hydra_gateway.tools.forges.protocol import CiState, Comment, Discussion, Failure, Pull
from hydra_gateway.tools.forges.quotes import place_of

_NO_CI_AFTER = 15 * MINUTE
_COMMENTS_SHOWN, _CHECKS_NAMED, _LOG_LINES = 8, 10, 12


@frozen
class Standing:
    pull: Pull
    checks: CiState
    discussion: Discussion
    age: float
    """Of its head commit, as far as Hydra has watched it."""

    @staticmethod
    async def of(watch: Watch, pull: Pull, now: float) -> "Standing":
        age = now - watch.since if pull.head_commit == watch.commit else 0
        checks = await watch.forge.ci(pull.head_commit)
        return Standing(pull, checks, await watch.forge.discussion(pull.number), age)

    @property
    def ci(self) -> Ci:
        if not self.checks.checks:
            return Ci.ABSENT if self.age > _NO_CI_AFTER else Ci.AWAITED
        if not self.checks.finished and self.age <= DAY:
            return Ci.RUNNING
        if self.checks.failed:
            return Ci.RED
        return Ci.GREEN if self.checks.finished else Ci.STUCK

    @property
    def facts(self) -> dict[str, Any]:
        """As `Seen` keeps them."""
        verdicts = self.discussion.verdicts
        return {
            "ci": self.ci,
            "approvers": sorted(each.author for each in verdicts if each.approves),
            "objectors": sorted(each.author for each in verdicts if not each.approves),
            "draft": self.pull.draft,
            "conflicts": self.pull.conflicts,
        }

    def remarks(self, seen: Seen) -> list[Comment]:
        """The comments that may want an answer: no bot's report, and none of Hydra's replies."""
        return [
            each
            for each in self.discussion.comments
            if not (each.resolved or (each.by_bot and each.key.startswith("comment")))
            and not any(is_reply(each, digest) for digest in seen.sent)
        ]

    def summary(self) -> str:
        """CI, the reviewers' verdicts, and whatever else stands in the way of a merge."""
        pull, facts = self.pull, self.facts
        name = f"#{pull.number} ({pull.head_commit[:7]})"
        failed = (code(shorten(each.name, 60)) for each in self.checks.failed[:_CHECKS_NAMED])
        text = {
            Ci.AWAITED: f"CI has yet to report on {name}",
            Ci.RUNNING: f"CI is running on {name}",
            Ci.STUCK: f"CI on {name} is still running after a day",
            Ci.ABSENT: f"No CI has reported on {name}",
            Ci.RED: f"CI failed on {name}: {', '.join(failed)}",
            Ci.GREEN: f"CI passed on {name}",
        }[self.ci]
        if facts["objectors"]:
            text += f". Changes are requested by {_names(facts['objectors'])}."
        elif facts["approvers"]:
            approved = {each.commit for each in self.discussion.verdicts}
            when = "" if pull.head_commit in approved else ", at an earlier commit"
            joint = ", and it" if self.ci is Ci.GREEN else ". It"
            text += f"{joint} is approved by {_names(facts['approvers'])}{when}."
        else:
            text += ". Nobody has approved it yet." if self.ci is Ci.GREEN else "."
        if pull.conflicts:
            text += f" It conflicts with {code(pull.base_branch)}."
        return text + " It is a draft." * pull.draft


def reply_digest(text: str) -> str:
    """Stands for a reply's words, wherever a forge puts them."""
    words = "".join(text.split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def is_reply(comment: Comment, digest: str) -> bool:
    """A reply may come after a quotation."""
    unquoted = comment.text.partition("\n\n")[2] if comment.text.startswith("> ") else ""
    return digest in (reply_digest(comment.text), reply_digest(unquoted))


def comments_text(comments: Sequence[Comment], pull: Pull) -> str:
    lines = [f"{counted(len(comments), 'comment')} on #{pull.number}: {escape(pull.url)}"]
    for each in comments[:_COMMENTS_SHOWN]:
        place = f" on {code(shorten(place_of(each), 80))}" if each.path else ""
        lines.append(f"{code(each.author)}{place}:\n> {escape(shorten(each.text, 300))}\n")
    if (more := len(comments) - _COMMENTS_SHOWN) > 0:
        lines.append(f"And {more} more.")
    return "\n".join(lines).rstrip()


def failure_excerpt(failure: Failure) -> str:
    """The end of what a failed check said, and the link to all of it."""
    said = failure.log or "\n".join(failure.annotations) or failure.check.summary
    end = [line[:160] for line in said.splitlines()[-_LOG_LINES:]]
    return "\n".join(
        filter(None, (block("\n".join(end)) if end else "", escape(failure.check.url)))
    )


def _names(people: Sequence[str]) -> str:
    return ", ".join(map(code, people))

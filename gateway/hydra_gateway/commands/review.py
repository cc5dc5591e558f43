"""Commands that call the review council, and act on what it finds."""

import re
from dataclasses import replace

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.records import RunRecords

# A deep review is ten calls, and each may need one more to repair its answer.
_LIMITS = Limits(calls=30, minutes=90, dollars=10)
_HISTORY = re.compile(r"\W*history(?:\W+(\d{1,15}))?\W*", re.IGNORECASE)
_ONLY_TERMS = re.compile(r"\s*(?:[/!]run[ \t]+(?:budget|grant)\b|$)", re.IGNORECASE)
_FIX = re.compile(
    r"((?:#?\d{1,3}\b(?:[\s,&]|and)*){1,8})(?:(?:of|in|from)\s+(?:review\s+)?#?(\d{1,15}))?",
    re.IGNORECASE,
)


@command(
    "review",
    "[deep|auto|again|history] [branch|checkout|PR #N|paths|question]",
    summary="Have a council of models review changes or a question",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def review(request: Request, lifecycle: RunLifecycle, records: RunRecords) -> Reply | str | None:
    """By itself: this conversation's changes, or with no session your checkout's. It masks secrets
    and asks before anything is sent. `deep` hears more advisors, `auto` recommends a mode, and
    `again` says what is fixed, remaining and new. Also: `one-vendor`, `no-cross`, `transcript`, and
    `focus` with `security`, `perf`, `readability`, `architecture` or `reliability`.
    """
    if asked := _HISTORY.fullmatch(request.text):
        from hydra_gateway.workflows.review.past import PastReviews

        past = PastReviews(records, request.conversation)
        return past.shown_again(int(asked[1])) if asked[1] else past.listing()
    if _ONLY_TERMS.match(request.text) and not (request.quoted or request.attachments):
        request = replace(request, text=f"changes\n{request.text.strip()}".strip())
    return lifecycle.start("review", request.as_turn(), _LIMITS, attached=bool(request.attachments))


@command("fix", "<n> [of <review>]", summary="Have /draft fix a review's finding", role=Role.OWNER)
async def fix(
    request: Request, progress: Progress, lifecycle: RunLifecycle, uses: RunDependencies
) -> str | None:
    """From the newest review, unless you name one. `/fix 1 3` fixes two together. It works in the
    worktree that was reviewed, or else in a new one that has the reviewed code.
    """
    if not (asked := _FIX.fullmatch(request.text.strip().strip("\"'“”‘’`<>."))):
        raise UsageError
    from hydra_gateway.workflows.review.fixer import Fixer

    numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", asked[1]))))
    fixer = Fixer(progress, lifecycle, uses)
    return await fixer.start(numbers, int(asked[2]) if asked[2] else None)

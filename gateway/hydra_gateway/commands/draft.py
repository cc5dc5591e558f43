"""Commands for cheap drafts, for checking the machine first, and for what the tiers have used."""

import asyncio
import importlib
from dataclasses import replace

from hydra_channels.protocol import File
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.draft import BALANCED, DRAFT_LIMITS, MODES
from hydra_gateway.workflows.first_word import opening
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.preflight import PREFLIGHT_LIMITS
from hydra_gateway.workflows.stats.figures import by_tier, strong_price

_USUAL_DAYS = 30


@command(
    "draft",
    f"[{'|'.join(MODES)}] <task>",
    summary="Have a cheap model do a task, and a strong one check it",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def draft(request: Request, lifecycle: RunLifecycle) -> str | None:
    """It works in this conversation's worktree, as /code does. `balanced`, the default, writes code
    on the standard tier; `aggressive` gives routine code to the fast one; `conservative` gives all
    but routine code to the strong one.
    """
    mode, rest, _ = opening(request.text, MODES)
    turn = replace(request, text=rest).as_turn()
    return lifecycle.start("draft", turn, DRAFT_LIMITS, mode=mode or BALANCED)


@command(
    "preflight",
    "[project]",
    summary="Check that this machine can run the project",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def preflight(request: Request, lifecycle: RunLifecycle) -> str | None:
    """Probes its runtimes, dependencies, variables and services. A model marks each compatible,
    risky or broken; with no model, you get the probes alone.
    """
    turn = replace(request, text="/preflight").as_turn()  # It needs no words of its own.
    return lifecycle.start("preflight", replace(turn, text=request.text), PREFLIGHT_LIMITS)


@command(
    "stats",
    "[<days> | all]",
    summary="Show what workflows used on each tier, with a chart",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
async def stats(
    request: Request, database: Database, facts: Facts, settings: Settings, timing: Timing
) -> Reply | str:
    """For the last 30 days, unless you say otherwise. /usage covers all other spending too."""
    days = _days([word.lower() for word in request.words(most=2)])
    period = f"in the last {days:,} day{'' if days == 1 else 's'}" if days else "so far"
    if not (tiers := await by_tier(database, timing.now() - days * DAY if days else 0)):
        return f"No workflow has called a model {period}. /draft starts one."
    await asyncio.to_thread(importlib.import_module, "hydra_gateway.workflows.stats.report")
    from hydra_gateway.workflows.stats.report import as_chart, in_words

    price = strong_price(facts, settings)
    lines = [f"**Workflows {period}**", *in_words(tiers, price)]
    if not (settings.model_fast or settings.model_standard or settings.model_strong):
        lines.append("No tiers are set, so these are all the agent's one model.")
    picture = await asyncio.to_thread(as_chart, tiers, price)
    return Reply("\n".join(lines), file=File("stats.png", picture, is_picture=True))


def _days(words: list[str]) -> int | None:
    match words:
        case []:
            return _USUAL_DAYS
        case ["all"]:
            return None
        case [count] | [count, "day" | "days"] if days := number(count.removesuffix("d")):
            return days
    raise UsageError

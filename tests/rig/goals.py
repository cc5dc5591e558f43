"""The goals, and the table that holds one run's figures against them."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tests.rig.subjects import is_rival

Samples = dict[str, list[Any]]


@dataclass(frozen=True)
class Goal:
    """Either `times` less than the best rival, or `under` a fixed amount."""

    title: str
    figure: str
    unit: str
    times: float = 0
    under: float = 0


GOALS = (
    Goal("Whole chat turn, median", "turns.whole_turn_p50_ms", " ms", times=20),
    Goal("CPU for a turn", "turns.cpu_ms_per_turn", " ms", times=6),
    Goal("CPU for 100 chats at once", "burst.cpu_s", " s", times=6),
    Goal("Cold start to first answer", "start.first_answer_s", " s", times=5),
    Goal("Idle memory", "idle.rss_mb", " MiB", times=3),
    Goal("CPU for a 20,000-character streamed reply", "long.cpu_s", " s", times=2),
    Goal("Idle CPU", "idle.cpu_percent", "%", under=0.1),
    Goal('Request for "hi"', "start.prompt_bytes", " B", under=2000),
)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column names the row; the others are figures."""
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def goals_table(results: dict[str, Samples]) -> str:
    headings = ["", *results, "Best rival / hydra", "Goal", "Met"]
    return markdown_table(headings, (_row(goal, results) for goal in GOALS))


def _row(goal: Goal, results: dict[str, Samples]) -> list[str]:
    medians = {
        subject: statistics.median(values)
        for subject, samples in results.items()
        if (values := samples.get(goal.figure))
    }
    ours = medians.get("hydra")
    best = min((value for name, value in medians.items() if is_rival(name)), default=None)
    if goal.under:
        wanted = f"under {number(goal.under)}{goal.unit}"
        met = None if ours is None else ours < goal.under
    else:
        wanted = f"{goal.times:g}x"
        met = None if ours is None or best is None else ours * goal.times <= best
    return [
        goal.title,
        *(number(medians[name]) + goal.unit if name in medians else "-" for name in results),
        f"{best / ours:.2f}x" if ours and best else "-",
        wanted,
        {True: "yes", False: "**no**", None: "-"}[met],
    ]

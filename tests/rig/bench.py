"""scripts/bench.sh SUBJECT... [--quick] [--json F] [--repeat N] [--only a,b] [--trace DIR]"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from tests.rig import scenarios
from tests.rig.goals import GOALS, Samples, goals_table, markdown_table, number
from tests.rig.model import echo
from tests.rig.scenarios import GROUPS, Scenario, Size
from tests.rig.stage import SubjectError, staged
from tests.rig.subjects import SUBJECTS, is_rival

_STARTS = 5  # A start is over in seconds, and varies more than anything else.


async def measure(
    subject: str, group: list[Scenario], size: Size, samples: Samples, trace: Path | None
) -> None:
    """Start ``subject`` afresh, run ``group``, and append each result to ``samples``."""

    def record(scenario: str, results: dict[str, Any]) -> None:
        print(subject, scenario, json.dumps(results), file=sys.stderr, flush=True)
        for name, value in results.items():
            samples.setdefault(f"{scenario}.{name}", []).append(value)

    record("machine", {"load_1min": os.getloadavg()[0]})
    async with staged(subject) as stage:
        try:
            record("start", await scenarios.start(stage))
            await stage.quiet(1)
            for scenario in group:
                stage.model.script, stage.model.tokens_per_second = echo(), 0
                record(scenario.__name__, await scenario(stage, size))
        except SubjectError as error:
            record("failed", {"reason": str(error)})
        if trace:
            name = group[0].__name__ if group else "start"
            stage.dump(trace / f"{subject}-{name}-{time.time_ns()}")


def _cell(values: list[Any]) -> str:
    """The median, with the range when runs differ."""
    numbers = [value for value in values if isinstance(value, int | float)]
    if not numbers:
        return "-"
    middle, low, high = (
        number(n) for n in (statistics.median(numbers), min(numbers), max(numbers))
    )
    spread = "" if low == high else f" ({low}..{high})"
    partial = "" if len(numbers) == len(values) else f" in {len(numbers)}/{len(values)} runs"
    return middle + spread + partial


def table(results: dict[str, Samples]) -> str:
    names = dict.fromkeys(
        name
        for samples in results.values()
        for name, values in samples.items()
        if not isinstance(values[0], list | str)
    )
    rows = [[name, *(_cell(s.get(name, [])) for s in results.values())] for name in names]
    return markdown_table(["median (range)", *results], rows)


def _has_only_loopback() -> bool:
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def main() -> int:
    known = ["start", *(scenario.__name__ for group in GROUPS for scenario in group)]
    parser = argparse.ArgumentParser(prog="scripts/bench.sh")
    parser.add_argument("subjects", nargs="+", choices=list(SUBJECTS))
    parser.add_argument("--quick", action="store_true", help="smaller sizes; a smoke test")
    parser.add_argument("--json", type=Path, metavar="F", help="write every sample to F")
    parser.add_argument("--trace", type=Path, metavar="DIR", help="keep calls and logs in DIR")
    parser.add_argument("--repeat", type=int, default=1, metavar="N")
    for_goals = ",".join(dict.fromkeys(goal.figure.partition(".")[0] for goal in GOALS))
    parser.add_argument("--only", default=for_goals, help=f"of {known}; default: %(default)s")
    args = parser.parse_args()
    if any(map(is_rival, args.subjects)) and not _has_only_loopback():
        parser.error("rivals run only in a network namespace with nothing but loopback")
    if unknown := (only := set(args.only.split(","))) - set(known):
        parser.error(f"unknown scenarios: {', '.join(sorted(unknown))}")
    chosen = ([s for s in group if s.__name__ in only] for group in GROUPS)
    groups = [group for group in chosen if group]
    if "start" in only:
        groups += [[]] * ((1 if args.quick else _STARTS) - len(groups))
    size = scenarios.QUICK if args.quick else scenarios.FULL

    results: dict[str, Samples] = {subject: {} for subject in args.subjects}
    for _ in range(args.repeat):
        for group in groups:  # Turn about, so that a slow minute falls on every subject.
            for subject, samples in results.items():
                asyncio.run(measure(subject, group, size, samples, args.trace))
                if args.json:
                    args.json.write_text(json.dumps(results, indent=1))
    print(table(results), goals_table(results), sep="\n\n")
    if args.quick:
        print("\nWith --quick, the sizes are smaller than these rows say.")
    return int(any("failed.reason" in samples for samples in results.values()))


if __name__ == "__main__":
    sys.exit(main())

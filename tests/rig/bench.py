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

from tests.rig import scenarios
from tests.rig.model import echo
from tests.rig.scenarios import GROUPS, Scenario, Size
from tests.rig.stage import SubjectError, staged
from tests.rig.subjects import SUBJECTS

Samples = dict[str, list[Any]]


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
        f"{n:.0f}" if abs(n) >= 100 else f"{n:.3g}"
        for n in (statistics.median(numbers), min(numbers), max(numbers))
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
    rows = [["median (range)", *results], ["---"] * (len(results) + 1)]
    rows += [[name, *(_cell(s.get(name, [])) for s in results.values())] for name in names]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    known = ["start", *(scenario.__name__ for group in GROUPS for scenario in group)]
    parser = argparse.ArgumentParser(prog="scripts/bench.sh")
    parser.add_argument("subjects", nargs="+", choices=list(SUBJECTS))
    parser.add_argument("--quick", action="store_true", help="smaller sizes; a smoke test")
    parser.add_argument("--json", type=Path, metavar="F", help="write every sample to F")
    parser.add_argument("--trace", type=Path, metavar="DIR", help="keep calls and logs in DIR")
    parser.add_argument("--repeat", type=int, default=1, metavar="N")
    parser.add_argument("--only", default=",".join(known), help="default: %(default)s")
    args = parser.parse_args()
    if unknown := (only := set(args.only.split(","))) - set(known):
        parser.error(f"unknown scenarios: {', '.join(sorted(unknown))}")
    chosen = ([s for s in group if s.__name__ in only] for group in GROUPS)
    groups = [group for group in chosen if group] or [[]]
    size = scenarios.QUICK if args.quick else scenarios.FULL

    results: dict[str, Samples] = {subject: {} for subject in args.subjects}
    for _ in range(args.repeat):
        for subject, samples in results.items():
            for group in groups:
                asyncio.run(measure(subject, group, size, samples, args.trace))
                if args.json:
                    args.json.write_text(json.dumps(results, indent=1))
    print(table(results))
    return int(any("failed.reason" in samples for samples in results.values()))


if __name__ == "__main__":
    sys.exit(main())

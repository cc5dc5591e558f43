"""python -m tests.soak --seed 1 --kills 200, or --turns 20000. It exits with 1 if a check fails."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.soak import endurance, storm
from tests.soak.machine import enter_own_mounts
from tests.soak.sabotage import SABOTAGE


def parse():
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=1)
    add("--kills", type=int, default=200)
    add("--turns", type=int, help="instead of kills: watch memory, descriptors and the log")
    add("--people", type=int, default=15, help="15 give every kind of work on every platform")
    add("--agent", choices=("quick", "opencode"), default="quick")
    add("--life", type=float, default=2, help="mean seconds between kills")
    add("--hang", type=float, default=45, help="seconds that a hung call, or any fault, can last")
    add("--patience", type=float, default=240, help="seconds to finish, once faults are over")
    add("--sabotage", choices=SABOTAGE, help="damage the state after each kill; a check must fail")
    add("--keep", action="store_true", help="keep the log and the transcript of a pass too")
    return parser.parse_args()


def _is_news(record):
    """A stand-in often finds that its client has been killed."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionError))


def main():
    options, began = parse(), time.monotonic()
    if not options.turns:
        enter_own_mounts()
    logging.getLogger("aiohttp.server").addFilter(_is_news)
    root = Path(tempfile.mkdtemp(prefix="soak-")).resolve()
    verdict = asyncio.run((endurance if options.turns else storm).run(options, root))
    rows = {**verdict.figures, **{f"**{c}**": len(found) for c, found in verdict.faults.items()}}
    print(f"| Seed {options.seed}, {time.monotonic() - began:.0f} s | |\n|---|--:|")
    print("\n".join(f"| {name} | {count:,} |" for name, count in rows.items()))
    for check in verdict.failed:
        print(f"\nFAILED: {check}", *verdict.faults[check][:10], sep="\n  ")
    if verdict.failed or options.keep:
        print(f"\nThe log and the transcript are in {root}")
    else:
        shutil.rmtree(root)
    return bool(verdict.failed)


sys.exit(main())

"""Twenty tasks in real programs. Run: python -m tests.benchmarks.desktop [--before] [WORD...]

With --before, an earlier loop does them, which is taken from git's history. Words choose tasks by
name, and "reading" times the reading of a long table. Needs the desktop packages in .ci/run, and
Debian's fossil, gnumeric, xfce4-terminal and zenity.
"""

import asyncio
import shutil
import statistics
import sys
import time

from hydra_computer_use.host import Result
from hydra_computer_use.tree_walk import IN_VIEW, NEARBY, WHOLE
from tests.benchmarks.desktop_before import COMMIT, before, is_in_history
from tests.support.desktop.real_tasks import REAL_TASKS, attempt
from tests.support.desktop.web_apps import django_admin
from tests.support.desktop.workbench import Workbench
from tests.support.desktop.x11 import X11

COLUMNS = ("Done", "Model calls", "Vision calls", "Approvals", "Steps", "Characters", "Seconds")
PROGRAMS = (
    "chromium", "fossil", "galculator", "gnumeric", "mousepad", "thunar", "xfce4-terminal", "zenity"
)  # fmt: skip


async def current(bench, name):
    result, host = await attempt(bench, REAL_TASKS[name])
    return result.result is Result.DONE, result.message, host


async def tasks(names, carry_out):
    rows = []
    print("| Task |", " | ".join(COLUMNS), "|")
    for name in names:
        with X11() as x11, Workbench(x11) as bench:
            start = time.perf_counter()
            says_done, message, host = await carry_out(bench, name)
            is_done = says_done and REAL_TASKS[name].judge(bench, message)
        looks = sum(bool(view.picture) for view in host.views)
        steps = sum(not line.startswith("Look") for line in host.steps.values())
        counts = (len(host.views), looks, len(host.concerns), steps, host.characters)
        rows.append((int(is_done), *counts, round(time.perf_counter() - start)))
        print(f"| {name} |", " | ".join(map(str, rows[-1])), "|", flush=True)
        if not is_done:
            print(message[:3000], file=sys.stderr)
    print("| All |", " | ".join(str(sum(column)) for column in zip(*rows, strict=True)), "|")


async def readings():
    with X11() as x11, Workbench(x11) as bench:
        await bench.browse(django_admin(x11).url + "/auth/user/")
        for name, reach in {"in view": IN_VIEW, "nearby": NEARBY, "whole": WHOLE}.items():
            times = []
            for _ in range(9):
                start = time.perf_counter()
                tree = await x11.desktop.read(reach)
                times.append(1000 * (time.perf_counter() - start))
            print(f"200 rows, {name}: {tree.visited} nodes, {statistics.median(times):.0f} ms")


async def main(*words):
    if missing := [each for each in PROGRAMS if not shutil.which(each)]:
        sys.exit(f"Install these first: {', '.join(missing)}.")
    if "--before" in words and not is_in_history():
        sys.exit(f"--before needs commit {COMMIT}, which this copy lacks. Use a full clone.")
    wanted = [each for each in words if each != "--before"]
    names = [name for name in REAL_TASKS if not wanted or any(each in name for each in wanted)]
    if names:
        await tasks(names, before if "--before" in words else current)
    if not words or "reading" in words:
        await readings()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

"""The map's speed on 5,000 real files, through the child process that the daemon uses.

python -m tests.benchmarks.analysis.speed
"""

import asyncio
import contextlib
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.analysis.packages import SETS, Package, repository
from tests.support.analysis import analyst_at
from tests.support.coding import commit, git

FILES = 5000
MORE = (Package("sympy", "1.14.0"), Package("networkx", "3.6.1"))


def gather(folder):
    """Each file gets a line of its own, so that no two share a cache entry."""
    paths, size = [], 0
    for package in (*SETS["held-out"], *SETS["tuning"], *MORE):
        source = repository(package)
        for name in git(source, "ls-files", "*.py", "*.js", "*.ts").splitlines()[
            : FILES - len(paths)
        ]:
            file = folder / source.name / name
            file.parent.mkdir(parents=True, exist_ok=True)
            comment = f"\n{'#' if name.endswith('.py') else '//'} {len(paths)}\n"
            size += file.write_bytes((source / name).read_bytes() + comment.encode())
            paths.append(file)
    assert len(paths) == FILES, len(paths)
    time.sleep(1)  # Git reads again every file that is no older than its index.
    git(folder, "init", "--quiet")
    commit(folder, {})
    git(folder, "gc", "--quiet")
    print(f"{FILES:,} files, {size / 2**20:.0f} MB; load {os.getloadavg()[0]:.1f}")
    return paths


def cpu_seconds():
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


async def timed(work):
    """Seconds, CPU seconds, and the longest that the event loop was late meanwhile."""
    cpu, began, late = cpu_seconds(), time.perf_counter(), 0
    task = asyncio.ensure_future(work)
    while not task.done():
        before = time.perf_counter()
        await asyncio.wait([task], timeout=0.005)
        late = max(late, time.perf_counter() - before - 0.005)
    task.result()
    return time.perf_counter() - began, cpu_seconds() - cpu, late


def change(file, number):
    with file.open("a") as out:
        out.write(f"\nimport os as os{number}\n")


async def main():
    results = {}

    async def note(name, work):
        results.setdefault(name, []).append(await timed(work))

    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch, "repository"), Path(scratch, "home")
        busy = next(p for p in gather(folder) if p.match("django/utils/text.py"))
        for attempt in range(5):
            shutil.rmtree(home, ignore_errors=True)
            async with analyst_at(home) as analyst:
                await note("Cold: no cache, no process", analyst.map(folder))
                change(busy, attempt)
                await note("After a one-file change", analyst.map(folder))
                await note("The sentinel on that change", analyst.sentinel(folder, "HEAD"))
                (added := busy.with_name("added.py")).write_text(f"import os as os{attempt}\n")
                await note("After adding a file", analyst.map(folder))
                added.unlink()
                memory = max(each.memory_info().rss for each in psutil.Process().children())
            async with analyst_at(home) as analyst:
                change(busy, attempt + 5)
                await note("After a one-file change, in a new process", analyst.map(folder))
    print("| Median of 5 | Seconds | CPU seconds | Longest delay to the event loop |")
    for name, runs in results.items():
        seconds, cpu, late = zip(*runs, strict=True)
        middle = f"{statistics.median(seconds):.2f} | {statistics.median(cpu):.2f}"
        print(f"| {name} | {middle} | {max(late) * 1000:.0f} ms |")
    print(f"The process holds {memory / 2**20:.0f} MB; load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    asyncio.run(main())

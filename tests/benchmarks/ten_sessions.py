"""The memory and CPU of each further session at work, beside as many agents of their own.

python -m tests.benchmarks.ten_sessions [--sessions 10]

Each session writes a file and runs a command. Figures cover whole process trees from their start.
Memory is the peak of their proportional set size, which counts a shared page once. Linux only.
"""

import argparse
import asyncio
import contextlib
import tempfile
from pathlib import Path

import psutil

from tests.benchmarks.coding import BareClient, hydra_turn, running
from tests.rig.loopback import until
from tests.support.coding import bash, git, make_repository, steps, tool_results, write

PATIENCE = 600


def total(pids, read):
    found = 0
    for root in map(psutil.Process, pids):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                found += read(process)
    return found


async def cost(model, count, pids, work):
    """Megabytes and CPU seconds. No session gets an answer until all have asked the model."""
    asked, peak = len(model.requests), 0
    model.gate.clear()
    working = asyncio.ensure_future(work)
    assert await until(lambda: len(model.requests) >= asked + count, PATIENCE, 0.05)
    model.gate.set()
    while not working.done():
        await asyncio.wait([working], timeout=0.5)
        peak = max(peak, total(pids, lambda process: process.memory_full_info().pss))
    working.result()
    assert len(model.requests) == asked + 3 * count
    assert tool_results(model)[-1].strip() == "x = 2"
    return peak / 2**20, total(pids, lambda process: sum(process.cpu_times()[:4]))


async def through_hydra(bot, count):
    def cards():
        return sum("Done. 1 file" in text for text in bot.owner.transcript)

    async def work():
        wanted = cards() + count
        for number in range(count):
            bot.owner.send(f"/new task {number}")
        assert await until(lambda: cards() == wanted, PATIENCE, 0.05), bot.owner.transcript

    await bot.spawn()
    try:
        return await cost(bot.model, count, [bot.process.pid], work())
    finally:
        await bot.stop()


async def bare(bot, count, repository):
    clients = [BareClient() for _ in range(count)]
    for number, client in enumerate(clients):
        git(repository, "clone", "--quiet", ".", copy := repository.with_name(f"{count}-{number}"))
        await client.start(bot, copy)
    try:
        turns = asyncio.gather(*(each.turn() for each in clients))
        return await cost(bot.model, count, [each.process.pid for each in clients], turns)
    finally:
        await asyncio.gather(*(each.stop() for each in clients))


def row(name, one, many, count):
    further = [(all_ - first) / (count - 1) for first, all_ in zip(one, many, strict=True)]
    cells = (f"{memory:,.0f} MiB, {cpu:.1f} s" for memory, cpu in (one, many, further))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


async def measure(root, count):
    repository = make_repository(root / "shop", {f"f{n}.py": "x = 1\n" for n in range(100)})

    def make_room(bot):
        bot.env["HYDRA_MAX_SESSIONS"] = str(count)

    async with running(root / "bot", repository, make_room) as bot:
        bot.model.script = steps("finished")
        await hydra_turn(bot, "/code go", "finished")  # OpenCode's very first start is slower.
        await bot.stop()
        bot.model.script = steps(write("f0.py", "x = 2\n"), bash("cat f0.py"), "finished")
        print(f"| Memory, CPU | One | {count} at once | Each further one |\n|---|--:|--:|--:|")
        row("Hydra", *[await through_hydra(bot, n) for n in (1, count)], count)
        row("Bare agents", *[await bare(bot, n, repository) for n in (1, count)], count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--sessions", type=int, choices=range(2, 17), default=10)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder).resolve(), parser.parse_args().sessions))

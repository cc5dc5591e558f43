"""Vision calls, bytes and reading times. Run: python -m tests.benchmarks.desktop"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from tests.rig.model import Model
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.desktop.scripted import follow, with_pictures
from tests.support.desktop.tasks import TASKS, carry_out
from tests.support.desktop.x11 import X11, give_desktop


async def all_tasks(x11, always_look):
    with tempfile.TemporaryDirectory() as folder:
        async with Model() as model, Telegram() as telegram:
            bot = give_desktop(Bot(Path(folder), telegram, model), x11)
            bot.env["HYDRA_VISION_BUDGET"] = "1000"
            await bot.start()
            for name, task in TASKS.items():
                await x11.show(task.program)
                follow(model, task.plan, always_look=always_look)
                await carry_out(bot.owner, task)
                assert x11.output == task.output, name
                x11.clear()
            await bot.stop()
    # A loop that always sent a picture would not need the requests that ask for one.
    counted = with_pictures(model) if always_look else model.requests
    label = "A screenshot on every step" if always_look else "Hydra"
    size = sum(request.size for request in counted)
    print(f"{label}: {len(counted)} calls, {len(with_pictures(model))} vision, {size:,} bytes")


async def reading(x11, program):
    await x11.show(program)
    times = []
    for _ in range(9):
        start = time.perf_counter()
        tree = await x11.desktop.read()
        times.append(1000 * (time.perf_counter() - start))
    print(f"{program}: {tree.visited} nodes, median {statistics.median(times):.0f} ms")
    x11.clear()


async def main():
    with X11() as x11:
        await reading(x11, "ledger")
        await reading(x11, "crowd")
        await all_tasks(x11, always_look=False)
        await all_tasks(x11, always_look=True)


if __name__ == "__main__":
    asyncio.run(main())

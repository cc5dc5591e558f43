"""A whole chat turn on each platform, through the real executable.

python -m tests.benchmarks.platforms
"""

import asyncio
import contextlib
import statistics
import tempfile
from pathlib import Path

from tests.benchmarks.harness import ANSWER, timed
from tests.rig.model import Model, Reply
from tests.support.stage import PLATFORMS, Stage

TURNS = 20
GAP = 1.0  # With three platforms taking turns, each rests for three times this.


async def main():
    async with contextlib.AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = await stack.enter_async_context(Model())
        model.script = lambda request: Reply(ANSWER)
        platforms = {name: await stack.enter_async_context(P()) for name, P in PLATFORMS.items()}
        stage = await Stage(root, platforms["telegram"].server, model, platforms).spawn()
        stack.push_async_callback(stage.stop)
        await stage.connected()
        times = {name: [] for name in platforms}
        for _ in range(TURNS + 1):
            for name, samples in times.items():
                await asyncio.sleep(GAP)
                samples.append((await timed(stage.owner.on(name), "hi", "END"))[0])
    medians = {name: statistics.median(samples[1:]) for name, samples in times.items()}
    print("| Platform | Whole turn, median | Against Telegram |\n|---|---|---|")
    for name, median in medians.items():
        ratio = median / medians["telegram"]
        print(f"| {name.capitalize()} | {1000 * median:.1f} ms | {ratio:.2f}x |")


if __name__ == "__main__":
    asyncio.run(main())

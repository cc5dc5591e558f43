"""What do runs at a gate cost? Run `python -m tests.benchmarks.parked_runs`.

One real /build is taken to its gate, and its rows are copied. Starts with and without the copies
alternate, through the real executable, and each figure is a median.
"""

import argparse
import asyncio
import shutil
import sqlite3
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

from hydra_gateway.base.store.tables.memory import spaced
from tests.benchmarks.big_store import answer_time, start_up
from tests.rig.model import Model, Reply
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.builds import build_parts
from tests.support.coding import make_repository
from tests.support.workflows import cast, give_quick_agent

RENUMBERED = {
    "runs": {"id": "id + n", "decision_id": "decision_id + n"},
    "decisions": {"id": "id + n", "details": "json_set(details, '$.run', 1 + n)"},
    "steps": {"run_id": "run_id + n"},
    "events": {"id": "NULL", "run_id": "run_id + n"},
}


def multiply(path, count):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.create_function("spaced", 1, spaced)
        for table, changed in RENUMBERED.items():
            names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changed.get(name, f'"{name}"') for name in names)
            connection.execute(
                "WITH RECURSIVE each(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each LIMIT ?) "
                f"INSERT INTO {table} SELECT {values} FROM each, {table}",
                (count - 1,),
            )


async def measure(bot, home):
    bot.env["HYDRA_HOME"] = str(home)
    seconds = await start_up(bot)
    await answer_time(bot, "hi", "all done")
    process = psutil.Process(bot.process.pid)
    memory, children = process.memory_info().rss / 2**20, len(process.children())
    turn, status = await answer_time(bot, "hi", "all done"), await answer_time(bot, "/status", "Up")
    return seconds * 1000, memory, children, turn * 1000, status * 1000


async def compare(count, repeats):
    with tempfile.TemporaryDirectory(prefix="parked-") as root:
        async with Telegram() as telegram, Model() as model:
            bot, none = Bot(Path(root), telegram, model), Path(root) / "none"
            bot.env["HYDRA_WORKDIR"] = str(make_repository(bot.root / "shop", {"app.py": "1\n"}))
            give_quick_agent(bot)
            model.script = cast(build_parts())
            try:
                await start_up(bot)
                await bot.stop()
                shutil.copytree(bot.home, none)
                await bot.spawn()
                bot.owner.send("/build raise the price")
                await bot.owner.card("Approve")
                await bot.settled()
                await bot.stop()
                multiply(bot.home / "hydra.db", count)
                model.script = lambda request: Reply("all done")
                pairs = [[await measure(bot, h) for h in (none, bot.home)] for _ in range(repeats)]
                assert f"{count} at a gate" in bot.owner.transcript[-1]
            finally:
                await bot.stop()
    return [
        list(map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=7)
    asked = parser.parse_args()
    names = (
        "Start-up, ms",
        "Idle memory, MiB",
        "Child processes",
        "A chat turn, ms",
        "/status, ms",
    )
    print(f"| | No runs | {asked.runs:,} runs at a gate |\n|---|---:|---:|")
    for name, *figures in zip(names, *asyncio.run(compare(asked.runs, asked.repeats)), strict=True):
        print(f"| {name} | {figures[0]:.0f} | {figures[1]:.0f} |")


if __name__ == "__main__":
    main()

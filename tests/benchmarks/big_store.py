"""Does Hydra slow down as its store grows? Run `python -m tests.benchmarks.big_store`.

Each figure is a median, taken through the real executable and the Telegram stand-in: from when a
message is sent until its whole answer shows. Every stored message and task is the asker's own, in
the conversation that is measured, which is the hardest case for the indexes.
"""

import argparse
import asyncio
import itertools
import json
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.memory import spaced
from hydra_gateway.base.timing import DAY
from tests.rig.loopback import until
from tests.rig.model import Model, Reply
from tests.rig.telegram import Telegram
from tests.support.bot import Bot

OWNER = "telegram:1001"
SMALL = (100, 10)
FAST_ENOUGH = 0.05
PAUSE = 1.1  # Between messages, so that the flood limit which Hydra keeps to is not measured.
MEASURED = {
    "A turn": ("hi", "all done"),
    "/tasks": ("/tasks", "check the"),
    "/search, a word in every message": ("/search the", "There are more"),
    "/search, two common words": ("/search word0 word1", "There are more"),
    "/search, a word in the oldest message only": ("/search the needle", "needle"),
    "/search, Chinese": ("/search 东京", "There are more"),
}


def sentences(count):
    """Words fall off in frequency as in prose. The seed makes every run alike."""
    chance, words = random.Random(0), [f"word{rank}" for rank in range(20_000)]
    weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(words))))
    for number in range(count):
        said = " ".join(chance.choices(words, cum_weights=weights, k=12))
        yield f"the {said}" + ("" if number % 7 else " 明天去东京")


def fill(path, messages, tasks):
    """Each message is a turn with its answer, a received id and a delivered post."""
    Database(path).close()
    now = time.time()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.create_function("spaced", 1, spaced)
        connection.executescript(
            "PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF; PRAGMA cache_size=-200000;"
            "CREATE TEMP TABLE pool(id INTEGER PRIMARY KEY, text)"
        )
        pool = min(messages, 20_011)
        connection.executemany("INSERT INTO pool VALUES (?, ?)", enumerate(sentences(pool)))

        def insert(table, count, **columns):
            """In one statement, since the index writes a segment for each."""
            connection.execute(
                "WITH RECURSIVE each(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM each LIMIT ?) "
                f"INSERT INTO {table} ({', '.join(columns)}) "
                f"SELECT {', '.join(map(str, columns.values()))} FROM each",
                (count,),
            )

        def text(index):
            return f"(SELECT text FROM pool WHERE id = ({index}) % {pool})"

        owner, at = f"'{OWNER}'", f"{now} - 20 * {DAY} * (1 - 1.0 * n / {messages})"
        zeros = [
            "vouched",
            "unsure",
            "aside",
            "rank",
            "begun",
            "restarts",
            "tokens_in",
            "tokens_out",
        ]
        insert(
            "turns",
            messages,
            **dict.fromkeys(("conversation", "address", "sender"), owner),
            **dict.fromkeys(zeros, 0),
            role=3,
            text=f"iif(n, {text('n')}, 'the needle')",
            answer=text("n * 7 + n / 11"),
            quoted="''",
            attachments="'[]'",
            details="'{}'",
            state="'done'",
            route="'chat'",
            sent_at=at,
            ended_at=at,
        )
        insert("inbox", messages, id="printf('telegram:old%09d', n)", received_at=at)
        insert(
            "outbox",
            messages,
            **dict.fromkeys(("text", "footer"), "''"),
            **dict.fromkeys(("file_is_picture", "notify", "priority", "sends"), 0),
            conversation=owner,
            buttons="'[]'",
            parts=f"'{json.dumps([[OWNER, '1', '0' * 16]])}'",
            state="'delivered'",
            created_at=at,
        )
        insert(
            "tasks",
            tasks,
            **dict.fromkeys(("address", "sender"), owner),
            **dict.fromkeys(("vouched", "paused", "failures"), 0),
            channel="'telegram'",
            prompt="'check the build ' || n",
            zone="'UTC'",
            cron="'0 2 * * *'",
            grants="'{}'",
            first_at=now,
            due_at=f"{now + DAY} + n",
        )


async def start_up(bot):
    await bot.stop()
    await bot.spawn()
    since = bot.process.started_at
    assert await until(lambda: bot.telegram.calls_to("getUpdates", since), 120), "it never polled"
    return bot.telegram.calls_to("getUpdates", since)[0].at - since


async def answer_time(bot, message, expecting):
    await asyncio.sleep(PAUSE)
    shown = bot.telegram.chats.shown[bot.owner.number]
    before, sent = len(shown), time.monotonic()
    bot.telegram.chats.say(bot.owner.number, message)

    def answers():
        return [each for each in shown[before:] if expecting in each.text]

    assert await until(answers, 60), f"{message} was answered with {shown[before:]}"
    return answers()[0].at - sent


async def measure(messages, tasks, repeats):
    with tempfile.TemporaryDirectory(prefix="big-store-") as root:
        async with Telegram() as telegram, Model() as model:
            model.script = lambda request: Reply("all done")
            bot = Bot(Path(root), telegram, model)
            bot.home.mkdir()
            fill(bot.home / "hydra.db", messages, tasks)
            try:
                times = {"Start-up": [await start_up(bot) for _ in range(repeats)]}
                for name, exchange in MEASURED.items():
                    times[name] = [await answer_time(bot, *exchange) for _ in range(repeats)]
            finally:
                await bot.stop()
    return {name: statistics.median(each) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=7)
    asked = parser.parse_args()
    sizes = (SMALL, (asked.messages, asked.tasks))
    small, big = (asyncio.run(measure(*size, asked.repeats)) for size in sizes)
    headings = " | ".join(f"{messages:,} messages, {tasks:,} tasks" for messages, tasks in sizes)
    print(f"| | {headings} | At most twice, or under 50 ms |\n|---|---:|---:|---|")
    for name, seconds in big.items():
        met = "yes" if seconds <= 2 * small[name] or seconds < FAST_ENOUGH else "**no**"
        print(f"| {name} | {small[name] * 1000:.0f} ms | {seconds * 1000:.0f} ms | {met} |")


if __name__ == "__main__":
    main()

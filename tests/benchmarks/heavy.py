"""The heaviest things that one conversation can do, and what they do to the others.

python -m tests.benchmarks.heavy [reply crowd history tasks photo repository loading]

Meanwhile other owners ask for /status on Telegram, five times a second.
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import random
import sqlite3
import statistics
import time

from PIL import Image

from tests.benchmarks.big_store import fill
from tests.benchmarks.harness import ANSWER, PATIENCE, Terminal, milliseconds, timed, watched
from tests.rig.goals import markdown_table
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.rig.scenarios import long_markdown
from tests.support.coding import commit, git, make_repository
from tests.support.pictures import encoded
from tests.support.platform import Upload
from tests.support.stage import PLATFORMS
from tests.support.waits import eventually

ONLOOKERS = range(9001, 9011)
CROWD = range(20_001, 21_001)
FILES = 50_000
A_YEAR = 36_500  # A hundred messages a day.
LONGEST_STALL, SLOWEST_STATUS = 0.05, 0.1
HEADINGS = (
    *("", "Took", "CPU", "Most memory", "Longest stall", "Of which CPU"),
    *("`/status`, median", "Slowest", "Met"),
)


@contextlib.asynccontextmanager
async def running(*names, prepare=lambda stage: None):
    async with watched("telegram", *names) as stage:
        stage.add_owners("telegram", ONLOOKERS)
        prepare(stage)
        await stage.spawn()
        await timed(stage.owner, "/status")
        yield stage


@contextlib.asynccontextmanager
async def row(stage, title):
    chats, process, waits, memory = stage.telegram.chats, stage.process, [], []

    async def ask(person):
        seen, update = len(chats.shown[person]), chats.say(person, "/status")
        await until(lambda: chats.shown[person][seen:], PATIENCE)
        waits.append(chats.shown[person][seen].at - update.injected_at)

    async def look_on():
        async with asyncio.TaskGroup() as asking:
            for person in itertools.cycle(ONLOOKERS):
                asking.create_task(ask(person))
                memory.append(process.rss_mb(alone=True))
                await asyncio.sleep(0.2)
                if ended.is_set():
                    break

    gc.disable()  # A collection in this process stops the stand-ins for 100 ms or more.
    began, cpu, ended = time.monotonic(), process.cpu_seconds(), asyncio.Event()
    looking = asyncio.create_task(look_on())
    try:
        yield
        took = time.monotonic() - began
    finally:
        ended.set()
        await looking
        gc.enable()
    stall, working = stage.longest_stall(began)
    met = stall < LONGEST_STALL and max(waits) < SLOWEST_STATUS
    cells = [
        *(f"{seconds:.1f} s" for seconds in (took, process.cpu_seconds() - cpu)),
        f"{max(memory):.0f} MiB",
        *map(milliseconds, (stall, working, statistics.median(waits), max(waits))),
    ]
    print(f"| {' | '.join([title, *cells, 'yes' if met else '**no**'])} |", flush=True)
    await asyncio.sleep(2)


async def reply():
    text = f"{long_markdown(200_000)}END"
    running_turns = "SELECT 1 FROM turns WHERE state = 'running'"
    async with running() as stage:
        stage.model.script = lambda request: Reply(text)
        stage.model.tokens_per_second = 10**6  # With no pace at all, it would stall the stand-ins.
        async with Terminal(stage) as terminal, row(stage, "200,000 characters at once, terminal"):
            await terminal.timed("hi", "END")
    for name in PLATFORMS:
        async with running(*{name} - {"telegram"}) as stage:
            stage.model.script, stage.model.tokens_per_second = lambda request: Reply(text), 5000
            async with row(stage, f"200,000 characters in 10 s, {name.capitalize()}"):
                owner = stage.owner.on(name)
                owner.send("hi")
                await asyncio.sleep(5)
                await eventually(lambda: not stage.query(running_turns))
                await asyncio.sleep(3)  # The rest goes out at the platform's pace, for minutes.
            assert len(owner.transcript) > 5
            await stage.kill()


async def finished(stage, name):
    """Asks the store: looking at a hundred long messages would keep the stand-ins busy."""
    unsent = "SELECT 1 FROM outbox WHERE state IN ('growing', 'pending') AND priority"
    await eventually(lambda: not stage.query(unsent), lambda: f"{name} is not done")


class Turnstile(asyncio.Event):
    """Lets replies go one in each pass, since all in one would stall the stand-in for Telegram."""

    def __init__(self):
        super().__init__()
        self._line = asyncio.Lock()
        self.set()

    async def wait(self):
        await super().wait()
        async with self._line:
            await asyncio.sleep(0)


async def crowd():
    async with running(prepare=lambda stage: stage.add_owners("telegram", CROWD)) as stage:
        chats, model = stage.telegram.chats, stage.model
        model.gate = Turnstile()
        for title, together in (("write at once", False), ("are answered at once", True)):
            async with contextlib.AsyncExitStack() as stack:
                measured = row(stage, f"{len(CROWD):,} conversations {title}")
                if together:
                    model.gate.clear()
                else:
                    await stack.enter_async_context(measured)
                for person in CROWD:
                    chats.say(person, "hi")
                taken = f"SELECT count(*) = {len(CROWD) * (1 + together)} FROM turns"
                await eventually(lambda taken=taken: stage.query(taken)[0][0])
                if together:
                    await stack.enter_async_context(measured)
                    model.gate.set()
                await finished(stage, "the crowd")
        assert all(chats.transcript(person) == [ANSWER] * 2 for person in CROWD)


async def history():
    async with running(prepare=lambda stage: fill(stage.home / "hydra.db", A_YEAR, 0)) as stage:
        async with row(stage, f"A turn, `/search` and `/usage` after {A_YEAR:,} messages"):
            for text in ("hi", "/search the word1", "/usage"):
                await timed(stage.owner, text)
        async with row(stage, "`/forget` of those, and clearing the index"):
            await timed(stage.owner, "/forget", "for good?")
            await timed(stage.owner, "/ok", "Forgotten")
            segments = "SELECT count(*) < 5 FROM search_index_data"
            await eventually(lambda: stage.query(segments)[0][0])


async def tasks():
    async with running(prepare=lambda stage: fill(stage.home / "hydra.db", 1, 10_000)) as stage:
        with contextlib.closing(sqlite3.connect(stage.home / "hydra.db")) as store, store:
            store.execute("UPDATE tasks SET prompt = '/fast hi', due_at = ?", (time.time(),))
        async with row(stage, "10,000 tasks due at once, the first 500"):
            await timed(stage.owner, "/schedule in 1 hour say hello")  # Wakes the clock.
            await eventually(lambda: len(stage.model.requests) >= 500)


async def photo():
    size = (6000, 4000)
    noise = Image.frombytes("RGB", size, random.Random(0).randbytes(3 * size[0] * size[1]))
    data = encoded(noise, "JPEG", quality=88)
    upload = Upload("photo.jpg", "image/jpeg", data)
    async with running("discord", "slack") as stage:
        for name in stage.platforms:
            async with row(stage, f"A {len(data) / 1e6:.0f} MB photo, {name.capitalize()}"):
                owner = stage.owner.on(name)
                _, answer = await timed(owner, "what is this?", uploads=[upload])
                assert answer == ANSWER, answer


async def repository():
    def prepare(stage):
        files = {f"d{n // 100}/f{n}.py": f"value = {n}\n" * 10 for n in range(FILES)}
        large = make_repository(stage.root / "large", {"README": "Large"})
        git(large, "config", "gc.autoDetach", "false")  # Or git would pack while Hydra is timed.
        commit(large, files)
        stage.env["HYDRA_WORKDIR"] = str(large)

    async with running(prepare=prepare) as stage:
        async with row(stage, f"The first coding turn in {FILES:,} files"):
            await timed(stage.owner, "/code go", "END")
            await finished(stage, "the turn")
        for number in range(500):
            (stage.worktree / f"d{number}/f{100 * number}.py").write_text("total = 2\n" * 10)
        async with row(stage, "`/diff` of 10,000 lines there"):
            await timed(stage.owner, "/diff", "500 files")
            await finished(stage, "the diff")


async def loading():
    async with running() as stage, row(stage, "The first `/inbox` and `/help` after a start"):
        await timed(stage.owner, "/inbox", "Spent")
        await timed(stage.owner, "/help", "/inbox")
        await asyncio.sleep(1)


CASES = {each.__name__: each for each in (reply, crowd, history, tasks, photo, repository, loading)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="default: all")
    names = parser.parse_args().cases or CASES
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    print(markdown_table(HEADINGS, []))
    for name in names:
        asyncio.run(CASES[name]())

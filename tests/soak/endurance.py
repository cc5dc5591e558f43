"""One life of many turns over 200 topics, with photos and a crowd of strangers."""

import asyncio
import itertools
import statistics
import time
from collections import defaultdict, deque
from random import Random
from typing import NamedTuple

import psutil

from tests.rig.loopback import until
from tests.rig.model import Model, Reply, content_of
from tests.soak.judge import LOST, Verdict
from tests.soak.script import MARKER
from tests.soak.witness import Witness
from tests.support.pictures import picture
from tests.support.platform import Upload
from tests.support.stage import OWNER, Stage

GROWTH = "Series that did not level off"
_TOPICS = 200
_TURNS_A_STRANGER = 4
_TURNS_A_PHOTO = 20
_SAMPLES = 20
_AT_ONCE = 8  # On each platform.


class Sample(NamedTuple):
    turns: int
    seconds: float
    memory_mb: float
    descriptors: int
    threads: int
    log_kb: float
    pairings: int
    database_mb: float
    owner_wait_ms: float


def growing(samples):
    """The last quarter against the third: the first half is for caches to fill."""
    quarter, found = len(samples) // 4, []
    for name, slack in (("memory_mb", 3), ("descriptors", 10), ("threads", 2), ("log_kb", 16)):
        values = [getattr(each, name) for each in samples]
        before, after = map(statistics.median, (values[-2 * quarter : -quarter], values[-quarter:]))
        if after > before + slack:
            found.append(f"{name} went from {before:.0f} to {after:.0f}")
    if (most := max(each.pairings for each in samples)) > 1000:
        found.append(f"{most} pairings were pending")
    return found


async def run(options, root):
    witness = Witness()
    async with witness.listening(), Model() as model:
        model.script = _answer
        stage = Stage(root, witness.servers["telegram"], model, witness.platforms)
        stage.env["HYDRA_VISION_BUDGET"] = str(options.turns)
        await stage.spawn()
        try:
            assert await until(witness.all_connected, 120), "Hydra did not connect"
            return await Crowd(options, stage, witness).run()
        finally:
            await stage.stop()


def _answer(request):
    """In one piece, since Slack allows few edits."""
    return Reply("END" + MARKER.findall(content_of(request.body["messages"][-1]))[-1])


class Crowd:
    def __init__(self, options, stage, witness):
        self._options, self._stage, self._witness = options, stage, witness
        self._random, self._markers = Random(options.seed), itertools.count()
        self._verdict = Verdict(faults={LOST: [], GROWTH: []})
        self._photo = Upload("photo.jpg", "image/jpeg", picture())
        self._free = defaultdict(deque)
        self._strangers, self._began = [], time.monotonic()

    async def run(self):
        platforms = list(self._witness.platforms.values())
        await asyncio.gather(
            *(self._open_topics(platforms[n], range(n, _TOPICS, 3)) for n in range(3))
        )
        numbers = iter(range(self._options.turns))
        talkers = (self._talk(platform, numbers) for platform in platforms * _AT_ONCE)
        samples, *_ = await asyncio.gather(self._watch(), *talkers)
        print()
        await until(lambda: all(self._witness.sent[p] for p in self._strangers), 30, 0.5)
        self._verdict.figures["Strangers"] = len(self._strangers)
        greeted = sum(bool(self._witness.sent[place]) for place in self._strangers)
        self._verdict.figures["… who got a pairing code"] = greeted
        self._verdict.faults[GROWTH] = growing(samples)
        return self._verdict

    async def _watch(self):
        samples, batch, figures = [], self._options.turns // _SAMPLES, self._verdict.figures
        print("|", " | ".join(name.replace("_", " ") for name in Sample._fields), "|")
        print("|--:" * len(Sample._fields) + "|")
        for due in range(batch, batch * _SAMPLES + 1, batch):
            while figures["Turns"] < due:
                await asyncio.sleep(0.1)
            samples.append(self._sample(due, await self._ask_status()))
            print("|", " | ".join(f"{value:,.0f}" for value in samples[-1]), "|", flush=True)
            self._forget()
        return samples

    async def _open_topics(self, platform, numbers):
        """Each in a group of its own, since a Telegram group takes 20 messages a minute."""
        for _ in numbers:
            group = platform.new_group()
            where = await self._says(platform, group, "/enable", "", mention=True)
            topic = platform.new_topic(group) if platform.name == "telegram" else where
            self._free[platform.name].append(topic)

    async def _talk(self, platform, numbers):
        """Each platform takes as many turns as its flood limits let through."""
        free = self._free[platform.name]
        for number in numbers:
            where = free.popleft()
            has_photo = self._random.randrange(_TURNS_A_PHOTO) == 0
            await self._turn(platform, where, (self._photo,) if has_photo else ())
            self._verdict.figures.update({"Turns": 1, "… with a photo": int(has_photo)})
            self._verdict.figures[f"… on {platform.name.capitalize()}"] += 1
            free.append(where)
            if number % _TURNS_A_STRANGER == 0:
                direct = platform.direct(stranger := 100_000 + number)
                self._strangers.append((platform.name, platform.say(stranger, direct, "hello")))

    async def _turn(self, platform, where, uploads=()):
        marker = f"{next(self._markers) % 100_000:05}"
        text, expected = f"hello ASK{marker}", f"END{marker}"
        return await self._says(platform, where, text, expected, mention=True, uploads=uploads)

    async def _ask_status(self):
        platform, began = self._stage.platform, time.monotonic()
        await self._says(platform, platform.direct(OWNER), "/status", "Up for")
        return 1000 * (time.monotonic() - began)

    async def _says(self, platform, where, text, expected, **how):
        where = platform.say(OWNER, where, text, **how)
        start = len(self._witness.sent[place := (platform.name, where)])

        def is_answered():
            shown = self._witness.shown(place, start)
            return any(expected in each.text and "Stop" not in each.buttons for each in shown)

        if not await until(is_answered, self._options.patience, 0.05):
            self._verdict.faults[LOST].append(
                f"{text} in {place}: {self._witness.shown(place)[-2:]}"
            )
        return where

    def _sample(self, turns, wait):
        stage = self._stage
        process = psutil.Process(stage.process.pid)
        return Sample(
            turns,
            time.monotonic() - self._began,
            process.memory_info().rss / 2**20,
            process.num_fds(),
            process.num_threads(),
            sum(file.stat().st_size for file in (stage.home / "logs").iterdir()) / 2**10,
            stage.query("SELECT count(*) FROM pairings")[0][0],
            (stage.home / "hydra.db").stat().st_size / 2**20,
            wait,
        )

    def _forget(self):
        self._stage.model.requests.clear()
        for server in self._witness.servers.values():
            server.calls.clear()

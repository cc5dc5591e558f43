"""What Hydra adds to coding: warm and cold turns, a checkpoint and a diff.

python -m tests.benchmarks.coding [--only turns|large]
"""

import argparse
import asyncio
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from hydra_gateway.tools.agents import opencode
from hydra_gateway.tools.workspace.worktree import Worktree
from tests.rig.loopback import until
from tests.rig.model import Model
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.coding import (
    AGENTS,
    GIT_ENVIRONMENT,
    git,
    give_opencode,
    make_repository,
    steps,
    take_no_shortcuts,
    write,
)

REST = 3.3  # Lets Telegram's allowance fill, so that pacing is not what gets measured.
HEAD_START = 5  # About as long as it takes to type a short request.
FILES = 50_000


class BareClient:
    """The least that can speak ACP: it allows everything and keeps nothing."""

    async def start(self, bot, directory):
        settings = opencode.environment({}, Path("/bin/sh"), "password", "")
        without_hydra = json.loads(settings["OPENCODE_CONFIG_CONTENT"]) | {"plugin": []}
        settings["OPENCODE_CONFIG_CONTENT"] = json.dumps(without_hydra)
        self.process = await asyncio.create_subprocess_exec(
            AGENTS / "opencode",
            *opencode.arguments(0),
            env=bot.env | settings,
            cwd=directory,
            stdin=-1,
            stdout=-1,
            start_new_session=True,  # As under Hydra. Linux shares the CPU out by session.
        )
        await self.call("initialize", protocolVersion=1)
        opened = await self.call("session/new", cwd=str(directory), mcpServers=[])
        self.session = opened["sessionId"]

    async def call(self, method, **params):
        self._write(id=0, method=method, params=params)
        while "method" in (message := json.loads(await self.process.stdout.readline())):
            if "id" in message:
                self._write(
                    id=message["id"],
                    result={"outcome": {"outcome": "selected", "optionId": "once"}},
                )
        return message["result"]

    async def turn(self):
        began = time.monotonic()
        await self.call(
            "session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": "go"}]
        )
        return time.monotonic() - began

    async def stop(self):
        self.process.stdin.close()
        await self.process.wait()

    def _write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


async def hydra_turn(bot, text, *last_words, patience=120):
    """For each of these words, how long until the finished message with them reaches Telegram."""
    owner, before = bot.owner, len(bot.owner.messages)
    update = bot.telegram.chats.say(owner.number, text)

    def finished(words):
        fresh = (m for m in owner.messages[before:] if "Stop" not in m.labels)
        return next((int(m.id) for m in fresh if words in m.text), None)

    is_done = await until(lambda: all(map(finished, last_words)), patience, 0.05)
    assert is_done, owner.transcript[before:]
    shown_at = {each.message_id: each.at for each in bot.telegram.chats.shown[owner.number]}
    return [shown_at[finished(words)] - update.injected_at for words in last_words]


@contextlib.asynccontextmanager
async def running(root, repository, adjust=lambda bot: None):
    root.mkdir()
    async with Telegram() as telegram, Model() as model:
        bot = Bot(root, telegram, model)
        bot.env["HYDRA_WORKDIR"] = str(repository)
        give_opencode(bot)
        take_no_shortcuts(bot)
        adjust(bot)
        try:
            yield await bot.spawn()
        finally:
            await bot.stop()


async def against_the_bare_client(root, turns, starts):
    repository = make_repository(root / "small", {f"f{n}.py": "x = 1\n" for n in range(100)})
    git(root, "clone", "--quiet", repository, root / "bare-copy")
    print("| Median of | Hydra | Bare client | Hydra adds |\n|---|---:|---:|---:|")
    async with running(root / "turns", repository) as bot:
        bot.model.script = steps("finished")
        await hydra_turn(bot, "/code go", "finished")  # OpenCode's very first start is slower.
        await warm_turns(bot, root / "bare-copy", turns)
        await cold_turns(bot, root / "bare-copy", starts)


async def warm_turns(bot, bare_copy, turns):
    bare = BareClient()
    await bare.start(bot, bare_copy)
    await bare.turn()
    for name, edits in (("only answers", False), ("edits a file, to its answer", True)):
        ours, theirs = [], []
        for number in range(turns):
            calls = [write("f0.py", f"x = {number + 2}\n")] if edits else []
            bot.model.script = steps(*calls, "finished")
            await asyncio.sleep(REST / 2)
            theirs.append(await bare.turn())
            await asyncio.sleep(REST / 2)
            ours.append(await hydra_turn(bot, "/code go", "finished", *["Done."] * edits))
        compare(f"A warm turn that {name}", [times[0] for times in ours], theirs)
    compare("The same, to its result card", [times[1] for times in ours], theirs)
    await bare.stop()


async def cold_turns(bot, bare_copy, starts):
    """Each in a Hydra that has just been started, and in a new session with a new worktree."""

    async def first_turn(ready_hours, sign=None):
        await bot.stop()
        bot.env["HYDRA_AGENT_READY_HOURS"] = str(ready_hours)
        await bot.spawn()
        await bot.owner.says("/new")
        if sign:
            await bot.owner.says(sign)
        await asyncio.sleep(HEAD_START + 2 * bool(ready_hours))  # It leaves the start to messages.
        return await hydra_turn(bot, "/code go", "finished")

    bot.model.script = steps("finished")
    unannounced, announced, same_day, theirs = [], [], [], []
    for _ in range(starts):
        await bot.stop()
        began, bare = time.monotonic(), BareClient()
        await bare.start(bot, bare_copy)
        await bare.turn()
        theirs.append(time.monotonic() - began)
        await bare.stop()
        unannounced += await first_turn(0)
        announced += await first_turn(0, "/project small")
        same_day += await first_turn(12)
    compare("A cold turn, the first of the day", unannounced, theirs)
    compare("A cold turn, for someone who has coded that day", same_day, theirs)
    compare(f"A cold turn, {HEAD_START} s after `/project <name>`", announced, theirs)


async def large_repository(root):
    files = {f"d{n // 100}/f{n}.py": f"value = {n}\n" * 10 for n in range(FILES)}
    repository = make_repository(root / "large", files)
    worktree = Worktree(repository, root / "trees" / "work", "hydra/work", GIT_ENVIRONMENT)
    worktree.create("HEAD")
    ours, theirs = [], []
    for number in range(10):
        await asyncio.sleep(1)
        (worktree.directory / f"d1/f{100 + number}.py").write_text("changed\n")
        (worktree.directory / f"new{number}.py").write_text("new\n")
        began = time.monotonic()
        subprocess.run(
            ["git", "status"],
            cwd=worktree.directory,
            env=GIT_ENVIRONMENT,
            capture_output=True,
            check=True,
        )
        theirs.append((middle := time.monotonic()) - began)
        worktree.keep(worktree.snapshot(), "refs/hydra/work/bench")
        ours.append(time.monotonic() - middle)
    report(f"Checkpoint, {FILES:,} files", ours, "`git status`", theirs)

    async with running(root / "diffs", repository) as bot:
        bot.model.script = steps("finished")
        await hydra_turn(bot, "/code go", "finished")
        for number in range(500):
            (bot.worktree / f"d{number}/f{100 * number}.py").write_text("total = price * 2\n" * 10)
        times = []
        for _ in range(5):
            await asyncio.sleep(REST)
            times += await hydra_turn(bot, "/diff", "500 files, +5000 -5000")
        report(f"`/diff` of 10,000 lines, {FILES:,} files", times, "its first run", times[:1])


def milliseconds(times):
    return round(1000 * statistics.median(times))


def compare(name, ours, theirs):
    hydra, bare = milliseconds(ours), milliseconds(theirs)
    print(f"| {name} | {hydra:,} ms | {bare:,} ms | {hydra - bare:+,} ms |", flush=True)


def report(name, ours, other, theirs):
    print(f"| {name} | {milliseconds(ours)} ms | {other}: {milliseconds(theirs)} ms |", flush=True)


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=("turns", "large"))
    parser.add_argument("--turns", type=int, default=20, help="warm turns of each kind")
    parser.add_argument("--starts", type=int, default=5, help="cold turns of each kind")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if asked.only != "large":
            await against_the_bare_client(Path(root).resolve(), asked.turns, asked.starts)
        if asked.only != "turns":
            print("\n| Median of | Hydra | Beside |\n|---|---:|---|")
            await large_repository(Path(root).resolve())


if __name__ == "__main__":
    asyncio.run(main())

"""What Hydra adds to coding: a warm turn, a checkpoint and a diff.

python -m tests.benchmarks.coding
"""

import asyncio
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from hydra_gateway.agents import opencode
from hydra_gateway.workspace.worktree import Worktree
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
    write,
)
from tests.support.people import labels

TURNS = 20
REST = 3.3  # Lets Telegram's allowance fill, so that pacing is not what gets measured.
FILES = 50_000


class BareClient:
    """The least that can speak ACP: it allows everything and keeps nothing."""

    async def start(self, bot, directory):
        settings = opencode.environment({}, Path("/bin/sh"), "password")
        self.process = await asyncio.create_subprocess_exec(
            AGENTS / "opencode", *opencode.arguments(0), env=bot.env | settings, stdin=-1, stdout=-1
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


async def hydra_turn(bot, text, *last_words):
    """For each of these words, how long until the finished message with them reaches Telegram."""
    owner, before = bot.owner, len(bot.owner.messages)
    update = owner.send(text)

    def finished(words):
        fresh = (m for m in owner.messages[before:] if "Stop" not in labels(m))
        return next((m["message_id"] for m in fresh if words in m.get("text", "")), None)

    assert await until(lambda: all(map(finished, last_words)), 120, 0.05), owner.transcript[before:]
    shown_at = {each.message_id: each.at for each in bot.telegram.chats.shown[owner.id]}
    return [shown_at[finished(words)] - update.injected_at for words in last_words]


@contextlib.asynccontextmanager
async def running(root, repository):
    root.mkdir()
    async with Telegram() as telegram, Model() as model:
        bot = Bot(root, telegram, model)
        bot.env["HYDRA_WORKDIR"] = str(repository)
        give_opencode(bot)
        try:
            yield await bot.spawn()
        finally:
            await bot.stop()


async def warm_turns(root):
    repository = make_repository(root / "small", {f"f{n}.py": "x = 1\n" for n in range(100)})
    git(root, "clone", "--quiet", repository, root / "bare-copy")
    async with running(root / "turns", repository) as bot:
        bot.model.script = steps("finished")
        await hydra_turn(bot, "/code go", "finished")
        bare = BareClient()
        await bare.start(bot, root / "bare-copy")
        await bare.turn()
        for name, edits in (
            ("Warm turn that only answers", False),
            ("Warm turn that edits a file", True),
        ):
            ours, theirs = [], []
            for number in range(TURNS):
                calls = [write("f0.py", f"x = {number}\n")] if edits else []
                bot.model.script = steps(*calls, "finished")
                await asyncio.sleep(REST / 2)
                theirs.append(await bare.turn())
                await asyncio.sleep(REST / 2)
                ours.append(await hydra_turn(bot, "/code go", "finished", *["Done."] * edits))
            report(name, [times[0] for times in ours], "bare ACP client", theirs)
        report(
            "The same, to its result card", [times[1] for times in ours], "bare ACP client", theirs
        )
        await bare.stop()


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


def report(name, ours, other, theirs):
    median, baseline = (1000 * statistics.median(each) for each in (ours, theirs))
    print(f"| {name} | {median:.0f} ms | {other}: {baseline:.0f} ms |", flush=True)


async def main():
    print("| Median of | Hydra | Beside |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        await warm_turns(Path(root).resolve())
        await large_repository(Path(root).resolve())


if __name__ == "__main__":
    asyncio.run(main())

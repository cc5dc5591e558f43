"""What the sandbox adds to a command, and how many taps it saves in a scripted day.

python -m tests.benchmarks.sandbox [--rounds 5]
"""

import argparse
import asyncio
import contextlib
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.sandbox.shell import Shell
from tests.rig.model import Model
from tests.rig.telegram import Telegram
from tests.support.bot import Bot
from tests.support.coding import (
    bash,
    edit,
    give_opencode,
    make_repository,
    steps,
    take_no_shortcuts,
)
from tests.support.sandbox import questions, run, web_server
from tests.support.waits import eventually
from tests.support.workflows import TEST

COMMANDS = 20
FILES = {"app.py": "price = 1\n", "test_app.py": TEST, ".gitignore": "__pycache__\n"}
TESTS = "python3 -m unittest 2>&1 | tail -5"


def day(server):
    return {
        "A small fix, with its tests and commit": (
            "git status --short", "git log --oneline -5", "ls", "grep -rn price .", TESTS,
            "python3 -c 'import app; print(app.price)'", edit("app.py", "1", "2"), TESTS,
            "git diff", "git add app.py && git commit -m 'Raise the price'",
        ),
        "Fetching two packages from one host": (
            "mkdir -p vendor", f"curl -sSo vendor/a {server}/a", f"curl -sSo vendor/b {server}/b",
            "ls vendor", TESTS, "git status --short",
        ),
        "Starting and stopping a development server": (
            "python3 -um http.server 0 --bind 127.0.0.1 > server.log 2>&1 & echo $! > server.pid",
            "sleep 1; cat server.log", "kill $(cat server.pid); rm server.log server.pid",
        ),
        "A question about the history": (
            "git log --oneline -20", "git blame app.py", "git show --stat HEAD",
        ),
        "A build, and a deployment that needs your logins": (
            "python3 -m compileall -q . 2>&1 | tail -5", TESTS, bash("id", unconfined=True),
        ),
    }  # fmt: skip


@contextlib.asynccontextmanager
async def running(root, sandbox):
    root.mkdir()
    async with Telegram() as telegram, Model() as model:
        bot = Bot(root, telegram, model)
        bot.env["HYDRA_WORKDIR"] = str(make_repository(root / "shop", FILES))
        bot.env["HYDRA_SANDBOX"] = sandbox
        give_opencode(bot)
        take_no_shortcuts(bot)
        try:
            yield await bot.start()
        finally:
            await bot.stop()


async def through_opencode(bot):
    """The seconds from each of the model's commands to the request that brings its result."""
    before = len(bot.model.requests)
    await run(bot, *(f"true {number}" for number in range(COMMANDS)))
    return [b.at - a.last_token_at for a, b in itertools.pairwise(bot.model.requests[before:])]


async def below_opencode(bot):
    """A command in the sandbox, with git kept in step; and a bare one."""
    place = bot.parts[Workplaces].of(bot.parts[Sessions].get(1))
    confined = ConfinedShell(bot.parts[Sandboxes].of(place), bot.parts[Shell], progress=None)
    inside, bare = [], []
    for _ in range(5 * COMMANDS):
        began = time.monotonic()
        assert not (await confined.run("true", 10)).shell.failure
        inside.append((middle := time.monotonic()) - began)
        await (await asyncio.create_subprocess_exec("bash", "-c", "true", env=bot.env)).wait()
        bare.append(time.monotonic() - middle)
    return inside, bare


async def taps(bot, calls):
    """For one turn, by someone who always picks the answer that lasts."""
    asked = len(questions(bot))
    bot.model.script = steps(*(bash(c) if isinstance(c, str) else c for c in calls), "Over.")
    bot.owner.send("/code go on")
    old, tapped = {each.id for each in bot.owner.messages}, 0

    def news():
        fresh = (each for each in bot.owner.messages if each.id not in old)
        return [m for m in fresh if "Deny" in m.labels or m.text.startswith("Over.")]

    while "Deny" in (card := (await eventually(news))[0]).labels:
        label = next(a for a in ("Allow here", "Always here", "Allow once") if a in card.labels)
        bot.owner.press_data(card.buttons[label], on=card)
        old.add(card.id)
        tapped += 1
    await eventually(lambda: not bot.query("SELECT 1 FROM turns WHERE state = 'running'"))
    await bot.settled()
    assert len(questions(bot)) - asked == tapped
    return tapped


def compare(name, inside, outside):
    on, off = (1000 * statistics.median(each) for each in (inside, outside))
    print(f"| {name} | {on:.1f} ms | {off:.1f} ms | {on - off:+.1f} ms |")


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5, help=f"of {COMMANDS} commands each")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, web_server("127.0.0.2") as port:
        root = Path(folder).resolve()
        async with running(root / "on", "on") as on, running(root / "off", "off") as off:
            await off.owner.says("/permissions allow true *", "unasked")
            times = {on: [], off: []}
            for number, bot in itertools.product(range(rounds + 1), times):
                took = await through_opencode(bot)
                times[bot] += took if number else ()  # The first round warms it up.
            print("| Median of a command | Sandbox | None | Added |\n|---|---:|---:|---:|")
            compare("Through OpenCode", times[on], times[off])
            compare("Below it", *await below_opencode(on))

            print("\n| Taps for | Commands | Sandbox | None |\n|---|---:|---:|---:|")
            for name, calls in day(f"http://127.0.0.2:{port}").items():
                count = sum(isinstance(c, str) or c.tool_calls[0][0] == "bash" for c in calls)
                print(f"| {name} | {count} | {await taps(on, calls)} | {await taps(off, calls)} |")


if __name__ == "__main__":
    asyncio.run(main())

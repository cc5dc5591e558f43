"""One Hydra process on every platform and in the terminal, with nothing slow around it.

The model answers at once, the agent is the rig's small one, and GitHub is a stand-in.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.rig.github_login import GitHubLogin
from tests.rig.loopback import until
from tests.rig.model import Model, Reply
from tests.rig.process import Launch, Process
from tests.support.bot import EXECUTABLE
from tests.support.stage import PLATFORMS, Stage
from tests.support.workflows import give_quick_agent

ANSWER = "Hello there, how can I help you today? END"
PATIENCE = 300
_STEP = 0.0005
_HERE = Path(__file__).resolve().parent


class Watched(Stage):
    """Change `env` or fill `home`, and then `spawn` it."""

    def add_owners(self, name, numbers):
        owners = (f",{name}:{self.platforms[name].user_id(number)}" for number in numbers)
        self.env["HYDRA_OWNER_IDS"] += "".join(owners)

    async def spawn(self):
        env = self.env | {"STALLS": str(self.root / "stalls")}
        env["STALL_CAUSES"] = os.environ.get("STALL_CAUSES", "")
        launch = Launch([sys.executable, "-P", str(_HERE / "watched.py"), "run"], env)
        self.process = Process(launch, "/", self.root / "output")
        await until(lambda: self.platform.is_connected() or not self.process.alive, PATIENCE)
        assert self.process.alive, (self.root / "output").read_text()
        return await self.connected()

    def longest_stall(self, since):
        """In seconds: by the clock, and in the loop's own CPU time."""
        lines = (self.root / "stalls").read_text().split("\n")[:-1]
        stalls = [tuple(map(float, line.split())) for line in lines]
        recent = [stall[1:] for stall in stalls if stall[0] - stall[1] > since - 0.01]
        return tuple(map(max, zip((0, 0), *recent, strict=True)))


@contextlib.asynccontextmanager
async def watched(*names):
    """Not yet spawned. With no names, on every platform."""
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))).resolve()
        model, github = await enter(Model()), await enter(GitHubLogin())
        model.script = lambda request: Reply(ANSWER)
        github.answers = ["access_denied"] * 1000
        platforms = {name: await enter(PLATFORMS[name]()) for name in names or PLATFORMS}
        stage = Watched(root, platforms["telegram"].server, model, platforms)
        stage.home.mkdir()
        give_quick_agent(stage)
        stage.env |= {"GITHUB_API_URL": github.url, "HYDRA_GITHUB_CLIENT_ID": "benchmark"}
        stack.push_async_callback(stage.stop)
        yield stage


async def timed(person, text, expecting="", *, uploads=()):
    """The seconds from sending until a new, finished message has these words; and its text."""
    before = {message.id for message in person.messages}
    began = time.monotonic()
    person.platform.say(person.number, person.where, text, uploads=uploads)
    calls = getattr(person.platform, "server", person.platform).calls
    async with asyncio.timeout(PATIENCE):
        while True:
            # Looking keeps the stand-in busy, so it is done only after Hydra has called.
            await next_call(calls)
            now = time.monotonic()
            for message in person.messages:
                is_finished = message.id not in before and "Stop" not in message.buttons
                if is_finished and expecting in message.text:
                    return now - began, message.text


async def next_call(calls):
    seen = len(calls)
    await until(lambda: len(calls) > seen, 0.1, _STEP)


class Terminal:
    """`hydra-bot chat`, through pipes, as a client of the running Hydra."""

    def __init__(self, stage):
        self._env, self.lines, self._printed = stage.env, [], asyncio.Event()

    async def __aenter__(self):
        self._process = await asyncio.create_subprocess_exec(
            EXECUTABLE, "chat", env=self._env, cwd="/", stdin=-1, stdout=-1, limit=2**24
        )
        self._reading = asyncio.create_task(self._read())
        await self.timed("/status", "Your role")
        return self

    async def __aexit__(self, *exc):
        self._process.terminate()
        await self._process.wait()
        await self._reading

    async def timed(self, text, expecting=""):
        began, read = time.monotonic(), len(self.lines)
        self.send(text)
        async with asyncio.timeout(PATIENCE):
            at, line = await self.line(lambda line: expecting in line, read)
        return at - began, line

    def send(self, text):
        self._process.stdin.write(f"{text}\n".encode())

    async def line(self, matches, read):
        """When the first such line came, after the `read` that are known, and its text."""
        while True:
            self._printed.clear()
            if found := next((each for each in self.lines[read:] if matches(each[1])), None):
                return found
            read = len(self.lines)
            await self._printed.wait()

    async def _read(self):
        async for line in self._process.stdout:
            self.lines.append((time.monotonic(), line.decode().strip()))
            self._printed.set()


def milliseconds(seconds):
    return f"{1000 * seconds:,.0f} ms"

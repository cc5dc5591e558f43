"""A Hydra that talks to the stand-ins: in this process, or as the installed executable."""

import asyncio
import contextlib
import os
import signal
import sqlite3
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil

from hydra_channels.telegram.channel import TelegramChannel
from hydra_gateway.app.daemon import listen, started
from hydra_gateway.base.processes import UNREADABLE
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.socket_client import ask_daemon
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.index import MODULES
from tests.rig.loopback import until
from tests.rig.model import MODEL
from tests.rig.process import Launch, Process
from tests.support.people import Person
from tests.support.telegram import UNPACED, TelegramPlatform
from tests.support.waits import eventually

# scripts/check-install.sh names one that is installed elsewhere.
EXECUTABLE = os.environ.get("TEST_EXECUTABLE") or str(Path(sys.executable).with_name("hydra-bot"))
# In this process no message waits for an import, or the first test to use a command would differ.
for _module in ("hydra_gateway.app.wiring.work", *MODULES.values()):
    import_module(_module)
STORED_UNREAD = (
    "SELECT 1 FROM facts WHERE value LIKE '[_%]' "
    "AND (name = 'deferred messages' OR name LIKE 'telegram:backlog %')"
)


class Bot:
    """Change `env`, `timing` or `limits`, and then `start` it (in process) or `spawn` it."""

    def __init__(self, root, telegram, model, platforms=None):
        self.root, self.telegram, self.model = root, telegram, model
        self.platforms = platforms or {"telegram": TelegramPlatform(telegram)}
        self.platform = next(iter(self.platforms.values()))
        self.home = root / "hydra"
        (root / "home").mkdir()
        self.env = {
            "HOME": str(root / "home"),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HYDRA_HOME": str(self.home),
            "HYDRA_KEEP_AWAKE": "false",
            "HYDRA_AGENT_READY_HOURS": "0",
            "HYDRA_OWNER_IDS": "telegram:1001",
            "TELEGRAM_BOT_TOKEN": telegram.token,
            "TELEGRAM_API_URL": telegram.url,
            "HYDRA_CHAT_BASE_URL": model.base_url,
            "HYDRA_CHAT_API_KEY": model.api_key,
            "HYDRA_CHAT_MODEL": MODEL,
        }
        self.skew = 0.0
        self.timing = Timing(
            lambda: time.time() + self.skew, after_start=0, first_retry=0.02, longest_retry=0.2
        )
        self.limits = UNPACED
        self.owner, self.friend, self.stranger = (self.person(n) for n in (1001, 2002, 3003))
        self.parts = self.process = self._task = None

    def person(self, number):
        return Person(self.platforms, self.platform, number)

    def make_channels(self, settings):
        token, url = settings.telegram_token, settings.telegram_url
        telegram = TelegramChannel(token, url, limits=self.limits, poll_seconds=1, poll_grace=1)
        return {"telegram": telegram}

    async def start(self):
        settings = load_settings(self.env)
        channels = self.make_channels(settings)

        async def serve():
            async with started(settings, channels, self.timing) as self.hydra:
                self.parts = self.hydra.parts
                await listen(self.hydra, channels)

        self.parts, self._task = None, asyncio.create_task(serve())
        await eventually(lambda: self.parts or self._task.done())
        if self._task.done():
            task, self._task = self._task, None
            task.result()
        return self

    async def stop(self):
        if self._task:
            self._task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._task
            self._task = None
        if self.process and self.process.alive:
            os.kill(self.process.pid, signal.SIGTERM)
            if not await until(lambda: not self.process.alive, 15):
                await self.process.kill()

    async def restart(self):
        await self.stop()
        await self.start()

    async def spawn(self, *wrapper):
        launch = Launch([*wrapper, EXECUTABLE, "run"], self.env)
        self.process = Process(launch, "/", self.root / "output")
        return self

    async def kill(self):
        """SIGKILL Hydra alone, leaving its children to fend for themselves."""
        os.kill(self.process.pid, signal.SIGKILL)
        assert await until(lambda: not self.process.alive, 10)

    async def run(self, *arguments, typed="", executable=EXECUTABLE, cwd="/"):
        """Run a command to its end; return its exit status and all that it printed."""
        process = await asyncio.create_subprocess_exec(
            executable, *arguments, env=self.env, cwd=cwd, stdin=-1, stdout=-1, stderr=-2
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(typed.encode()), 120)
        finally:
            if process.returncode is None:
                process.kill()
        return process.returncode, output.decode()

    async def admit(self, person, role="member"):
        """`person` is in their direct conversation."""
        name, code = person.platform.name, pairing_code(await person.says("hello", "code is"))
        await self.owner.on(name).says(f"/approve {name} {code} {role}", "is now a")
        await person.sees("You are in")
        # The answer to the command can overtake the owner's card, which would pass for a later one.
        cards = f"decision_id AND state = 'pending' AND conversation LIKE '{name}:%'"
        await eventually(lambda: not self.query(f"SELECT 1 FROM outbox WHERE {cards}"))

    async def settled(self):
        """Wait until all that was sent has been read, and every finished reply delivered."""
        await eventually(lambda: not self.telegram.chats.pending)
        unsent = f"{STORED_UNREAD} UNION SELECT 1 FROM outbox WHERE state = 'pending'"
        await eventually(lambda: not self.query(unsent))

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.home / "hydra.db")) as connection:
            return connection.execute(sql).fetchall()

    def children(self):
        """Every process that this Hydra has started, however indirectly."""
        return [process for process in psutil.process_iter() if self._has_started(process)]

    def running(self, word):
        """Those of them with this word on their command line. Any may end while it is read."""
        return [each for each in self.children() if word in (_command_line(each) or ())]

    def _has_started(self, process):
        """macOS hides the environment of Apple's programs, so those go by where they work."""
        environment = {}
        with contextlib.suppress(psutil.Error, *UNREADABLE):
            environment = process.environ()
        if environment:
            home = Path(environment.get("HOME", "/"))  # A sandbox has one of its own.
            is_ours = home == Path(self.env["HOME"]) or home.is_relative_to(self.home)
            return "HYDRA_CHILD" in environment and is_ours
        with contextlib.suppress(psutil.Error, *UNREADABLE):
            return Path(process.cwd()).is_relative_to(self.root)
        return False

    @property
    def worktree(self):
        """That of the newest session."""
        return Path(self.query("SELECT directory FROM sessions ORDER BY id DESC")[0][0])

    @property
    def log(self):
        return (self.home / "logs" / "gateway.log").read_text()


def _command_line(process):
    with contextlib.suppress(psutil.Error):
        return process.cmdline()


def pairing_code(greeting):
    return greeting.split("code is ")[1][:8]


async def ask(bot, name, **arguments):
    return await asyncio.to_thread(ask_daemon, bot.home, name, arguments)

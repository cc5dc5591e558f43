"""Hydra on any of the platforms, or on all of them at once."""

import contextlib
from functools import partial

import psutil
import pytest

from tests.support.bot import STORED_UNREAD, Bot, pairing_code
from tests.support.discord import DiscordPlatform
from tests.support.slack import SlackPlatform
from tests.support.telegram import TelegramPlatform
from tests.support.waits import eventually

PLATFORMS = {each.name: each for each in (TelegramPlatform, DiscordPlatform, SlackPlatform)}
OWNER = 1001


class Stage(Bot):
    """`owner`, `friend` and `stranger` are on the first platform. The owner owns every one."""

    def __init__(self, root, telegram, model, platforms):
        super().__init__(root, telegram, model, platforms)
        self.env = {name: value for name, value in self.env.items() if "TELEGRAM" not in name}
        for platform in platforms.values():
            self.env |= platform.env
        owners = (f"{name}:{platform.user_id(OWNER)}" for name, platform in platforms.items())
        self.env["HYDRA_OWNER_IDS"] = ",".join(owners)
        self.paced, self.channels = False, {}

    def enforce_flood_limits(self):
        """Before the start. Hydra then also keeps its real pace."""
        self.paced = True
        for platform in self.platforms.values():
            platform.enforce_flood_limits()

    def make_channels(self, settings):
        self.channels = {
            name: platform.make_channel(settings, paced=self.paced)
            for name, platform in self.platforms.items()
        }
        return self.channels

    async def start(self, *names):
        """Returns once these platforms, or all, are connected."""
        await super().start()
        return await self.connected(*names)

    async def stop(self):
        await super().stop()
        await self._disconnected()

    async def kill(self):
        await super().kill()
        await self._disconnected()

    async def connected(self, *names):
        """Wait for these platforms, or for all. `start` does so by itself; `spawn` does not."""

        def is_connected(name):
            if self.process and not self._task:  # Or a failed start would pass for a lost message.
                assert self.process.alive, (self.root / "output").read_text()[-2000:]
            return self.platforms[name].is_connected()

        for name in names or self.platforms:
            await eventually(
                partial(is_connected, name), partial("{} is not connected".format, name)
            )
        return self

    async def settled(self):
        """Wait until what Hydra has taken in is answered. It may not have taken in everything."""
        busy = (
            f"{STORED_UNREAD} UNION SELECT 1 FROM outbox WHERE state = 'pending' "
            "UNION SELECT 1 FROM turns WHERE state = 'running'"
        )
        await eventually(lambda: not self.query(busy))

    async def _disconnected(self):
        await eventually(lambda: not any(p.is_connected() for p in self.platforms.values()))


@contextlib.asynccontextmanager
async def _staged(root, telegram, model, names):
    async with contextlib.AsyncExitStack() as stack:
        platforms = {name: await stack.enter_async_context(PLATFORMS[name]()) for name in names}
        stage = Stage(root.resolve(), telegram, model, platforms)
        try:
            yield stage
        finally:
            await stage.stop()
            for process in stage.children():
                with contextlib.suppress(psutil.Error):
                    process.kill()


@pytest.fixture(params=PLATFORMS)
async def stage(request, tmp_path, telegram, model):
    """Not yet started. A test that takes it runs once on each platform."""
    async with _staged(tmp_path, telegram, model, [request.param]) as stage:
        yield stage


@pytest.fixture
async def everywhere(tmp_path, telegram, model):
    """Not yet started: one Hydra on all the platforms at once."""
    async with _staged(tmp_path, telegram, model, PLATFORMS) as stage:
        yield stage


async def link(first, second):
    code = pairing_code(await first.says("/link", "link code"))
    await second.says(
        f"/link {code.lower()}", "Linked with", mention=second.platform.name == "slack"
    )
    await first.sees("Linked with")
    return code


# Access does not depend on the platform, which the matrix shows.
on_telegram = pytest.mark.parametrize("stage", ["telegram"], indirect=True)

"""Hydra on any of the platforms, with people who behave the same on all of them."""

import contextlib

import psutil
import pytest

from tests.rig.loopback import until
from tests.support.bot import Bot, pairing_code
from tests.support.discord import DiscordPlatform
from tests.support.people import PATIENCE
from tests.support.slack import SlackPlatform
from tests.support.telegram import TelegramPlatform

PLATFORMS = {each.name: each for each in (TelegramPlatform, DiscordPlatform, SlackPlatform)}
OWNER = 1001


async def eventually(condition):
    return await until(condition, PATIENCE, 0.005)


class Actor:
    """One person in one place. They look for answers wherever their last message is answered."""

    def __init__(self, platforms, platform, number, where=None):
        self._platforms, self.platform, self.number = platforms, platform, number
        self.id = platform.user_id(number)
        self.where = self.watching = platform.direct(number) if where is None else where
        self._read = {}

    def at(self, where):
        """The same person in a group or a thread."""
        return Actor(self._platforms, self.platform, self.number, where)

    def on(self, name):
        """The same person's direct conversation on another platform."""
        return Actor(self._platforms, self._platforms[name], self.number)

    @property
    def messages(self):
        return self.platform.shown(self.watching)

    @property
    def transcript(self):
        return [message.text for message in self.messages]

    def send(self, text, *, mention=False, uploads=()):
        self.watching = self.platform.say(
            self.number, self.where, text, mention=mention, uploads=uploads
        )
        self._mark_read()

    async def says(self, text, expecting="", *, mention=False, uploads=()):
        self.send(text, mention=mention, uploads=uploads)
        return await self.gets(expecting)

    async def replies(self, text, expecting=""):
        """Answer the bot's last message, with no mention."""
        self._mark_read()
        self.platform.reply(self.number, self.watching, self.messages[-1], text)
        return await self.gets(expecting)

    async def taps(self, label, expecting=None):
        """Press the newest button with this label, once there is one."""
        card = await self.card(label)
        self._mark_read()
        self.platform.press(self.number, self.watching, card, card.buttons[label])
        return None if expecting is None else await self.gets(expecting)

    async def gets(self, words=""):
        """The first finished message with these words that is new since this person last acted."""

        def answers(message):
            before = self._read.get(message.id)
            fresh = before is None or (words and before != message)
            return fresh and "Stop" not in message.buttons and words in message.text

        return (await self._find(answers, words))[0].text

    async def sees(self, words):
        """Any message with these words, old or unfinished ones included."""
        return (await self._find(lambda message: words in message.text, words))[0].text

    async def card(self, label):
        return (await self._find(lambda message: label in message.buttons, label))[-1]

    def _mark_read(self):
        self._read = {message.id: message for message in self.messages}

    async def _find(self, matches, what):
        found = await eventually(lambda: any(map(matches, self.messages)))
        assert found, f"nothing for {what!r} on {self.platform.name} in {self.transcript}"
        return list(filter(matches, self.messages))


class Stage(Bot):
    """`owner`, `friend` and `stranger` are on the first platform. The owner owns every one."""

    def __init__(self, root, telegram, model, platforms):
        self.platforms, self.platform = platforms, next(iter(platforms.values()))
        super().__init__(root, telegram, model)
        self.env = {name: value for name, value in self.env.items() if "TELEGRAM" not in name}
        for platform in platforms.values():
            self.env |= platform.env
        owners = (f"{name}:{platform.user_id(OWNER)}" for name, platform in platforms.items())
        self.env["HYDRA_OWNER_IDS"] = ",".join(owners)
        self.paced, self.channels = False, {}

    def person(self, user_id):
        return Actor(self.platforms, self.platform, user_id)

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
        for name in names or self.platforms:
            assert await eventually(self.platforms[name].is_connected), f"{name} is not connected"
        return self

    async def admit(self, person, role="member"):
        """`person` is in their direct conversation."""
        name, code = person.platform.name, pairing_code(await person.says("hello", "code is"))
        await self.owner.on(name).says(f"/approve {name} {code} {role}", "is now a")
        await person.sees("You are in")

    async def settled(self):
        """Wait until what Hydra has taken in is answered. It may not have taken in everything."""
        busy = (
            "SELECT 1 FROM outbox WHERE state = 'pending' "
            "UNION SELECT 1 FROM turns WHERE state = 'running'"
        )
        assert await eventually(lambda: not self.query(busy))

    async def _disconnected(self):
        assert await eventually(lambda: not any(p.is_connected() for p in self.platforms.values()))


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

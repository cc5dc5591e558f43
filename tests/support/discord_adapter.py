"""The Discord channel by itself, for what the gateway would hide."""

import asyncio
import contextlib

from hydra_channels.discord.channel import DiscordChannel
from hydra_channels.protocol import Outgoing
from hydra_channels.styled import Styled
from tests.rig.discord_world import BOT_ID
from tests.support.discord import DiscordPlatform
from tests.support.recorder import Recorder
from tests.support.waits import PATIENCE, eventually


class Adapter:
    """The real channel with a Recorder, beside one server that has one channel."""

    def __init__(self, discord):
        self.discord, self.world, self.heard = discord, discord.world, Recorder()
        self.guild = self.world.new_guild()
        self.general = self.world.new_channel(self.guild)
        self.token, self.options = discord.token, {}
        self.channel = self.listening = None

    def build(self):
        self.channel = DiscordChannel(self.token, self.discord.api_url, login_gap=0, **self.options)
        return self.channel

    async def start(self, **options):
        self.options |= options
        self.listening = asyncio.create_task((self.channel or self.build()).listen(self.heard))
        await eventually(lambda: self.discord.is_connected() or self.listening.done())
        if self.listening.done():
            await self.ending()

    async def ending(self):
        listening, self.listening = self.listening, None
        await asyncio.wait_for(listening, PATIENCE)

    async def stop(self):
        if self.listening:
            self.listening.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self.ending()
        if self.channel:
            await self.channel.close()
        self.channel = None
        await eventually(lambda: not self.discord.is_connected())

    async def restart(self):
        await self.stop()
        await self.start()

    def dm(self, text, person=1001, **extra):
        return self.world.say(person, self.world.direct(person), text, **extra)

    def mention(self, text, channel=None, person=1001):
        return self.world.say(person, channel or self.general, f"<@{BOT_ID}> {text}")

    async def hears(self, text):
        await eventually(lambda: text in self.heard.distinct_texts)
        return self.heard.distinct[self.heard.distinct_texts.index(text)]

    async def send(self, conversation, text, **extra):
        return await self.channel.send(conversation, Outgoing(Styled(text), **extra))

    def texts_in(self, channel_id):
        return [seen.text for seen in self.discord.shown(int(channel_id))]


@contextlib.asynccontextmanager
async def adapter_and_stand_in():
    async with DiscordPlatform() as discord:
        adapter = Adapter(discord)
        try:
            yield adapter
        finally:
            await adapter.stop()

"""The Discord stand-in as a Platform. A `where` is a channel's id."""

from dataclasses import replace

from hydra_channels.discord.channel import LIMITS, DiscordChannel
from hydra_channels.protocol import Pace
from tests.rig.discord import WRITES, Discord
from tests.rig.discord_markup import render
from tests.rig.discord_rules import too_fast
from tests.rig.discord_world import BOT, BOT_ID
from tests.support.platform import Seen

UNPACED = replace(LIMITS, conversation_pace=Pace(), overall_pace=Pace(), edit_interval=0.02)
SILENT = 1 << 12


class DiscordPlatform(Discord):
    name = "discord"

    @property
    def env(self):
        return {"DISCORD_TOKEN": self.token, "DISCORD_API_URL": self.api_url}

    @property
    def secrets(self):
        return [self.token]

    def user_id(self, person):
        return str(person)

    def make_channel(self, settings, *, paced):
        return DiscordChannel(
            settings.discord_token,
            settings.discord_url,
            guild_id=settings.discord_guild,
            allowed_roles=settings.discord_roles,
            owners=[each.split(":")[1] for each in settings.owners if each.startswith("discord:")],
            **({} if paced else {"limits": UNPACED, "login_gap": 0}),
        )

    def direct(self, person):
        return self.world.direct(person).id

    def new_group(self):
        return self.world.new_channel(self.world.new_guild()).id

    def say(self, person, where, text, *, mention=False, uploads=()):
        channel = self.world.channels[where]
        files = [self.world.attach(each.name, each.media_type, each.data) for each in uploads]
        text = f"<@{BOT_ID}> {text}" if mention else text
        message = self.world.say(person, channel, text, attachments=files)
        return int(message["id"]) if mention and channel.guild and not channel.parent else where

    def reply(self, person, where, to, text):
        channel = self.world.channels[where]
        self.world.say(person, channel, text, channel.messages[int(to.id)])

    def edit(self, person, where, old, new):
        channel = self.world.channels[where]
        own = (each for each in channel.messages.values() if each["author"]["id"] == str(person))
        (message,) = (each for each in own if each["content"].endswith(old))
        if new is None:
            self.world.delete(channel, message)
        else:
            self.world.edit(channel, message, message["content"].removesuffix(old) + new)

    def press(self, person, where, on, data):
        home = next(c for c in self.world.channels.values() if int(on.id) in c.messages)
        self.world.press(person, self.world.channels[where], home.messages[int(on.id)], data)

    def shown(self, where):
        channel = self.world.channels.get(where)  # A mention's thread may not be there yet.
        messages = channel.messages.values() if channel else ()
        return [self._seen(message) for message in messages if message["author"] == BOT]

    def has_unread(self):
        return False

    def is_connected(self):
        return self.socket.connected

    def rate_limit_next_write(self, seconds):
        self.fail_next(WRITES, too_fast(seconds))

    async def disconnect(self):
        self.socket.drop()

    def _seen(self, message):
        buttons = [button for row in message["components"] for button in row["components"]]
        return Seen(
            message["id"],
            render(message["content"]).text,
            {button["label"]: button["custom_id"] for button in buttons},
            bool(message["flags"] & SILENT),
            {file["filename"]: self.world.files[file["id"]] for file in message["attachments"]},
        )

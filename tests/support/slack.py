"""The Slack stand-in as a Platform, and the adapter by itself on that stand-in."""

import asyncio
from dataclasses import replace

from hydra_channels.protocol import Pace
from hydra_channels.slack.channel import LIMITS, SlackChannel
from tests.rig import slack_blocks
from tests.rig.slack import WRITES, Slack
from tests.rig.slack_workspace import MENTION, escape
from tests.support.platform import Seen
from tests.support.recorder import Recorder
from tests.support.waits import eventually

COMMANDS = ("help", "status", "stop", "copilot-login")
UNPACED = replace(
    LIMITS, conversation_pace=Pace(), place_pace=Pace(), edit_pace=Pace(), edit_interval=0.02
)


class SlackPlatform(Slack):
    """`where` is a channel and a thread, which may be None."""

    name = "slack"

    @property
    def env(self):
        return {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "SLACK_API_URL": self.api_url,
        }

    @property
    def secrets(self):
        return [self.bot_token, self.app_token]

    def user_id(self, person):
        return f"U{person}"

    def make_channel(self, settings, *, paced):
        given = (settings.slack_bot_token, settings.slack_app_token, settings.slack_url)
        if paced:
            return SlackChannel(*given)
        return SlackChannel(*given, limits=UNPACED, ping_seconds=2)

    def enforce_flood_limits(self):
        self.rate_limited = True

    def direct(self, person):
        return self.workspace.direct(self.user_id(person)), None

    def new_group(self):
        return self.workspace.new_channel(), None

    def say(self, person, where, text, *, mention=False, uploads=()):
        channel, thread = where
        if text.startswith("/") and not mention:  # Slack's client would keep it for itself.
            text = f"!{text[1:]}"
        text = f"{MENTION} {escape(text)}" if mention else escape(text)
        files = [self.file(each.name, each.media_type, each.data) for each in uploads]
        fields = {"files": files, "subtype": "file_share"} if files else {}
        message = self.workspace.say(channel, self.user_id(person), text, thread, **fields)
        return (channel, None) if channel.startswith("D") else (channel, thread or message["ts"])

    def reply(self, person, where, to, text):
        self.say(person, (where[0], where[1] or to.id), text)

    def edit(self, person, where, old, new):
        messages = self.workspace.channels[where[0]].values()
        own = (each for each in messages if each.get("user") == self.user_id(person))
        (message,) = (each for each in own if each["text"].endswith(escape(old)))
        if new is None:
            self.workspace.delete(where[0], message)
        else:
            self.workspace.edit(
                where[0], message, message["text"].removesuffix(escape(old)) + escape(new)
            )

    def press(self, person, where, on, data):
        self.workspace.press(where[0], self.user_id(person), on.id, data)

    def shown(self, where):
        return [
            Seen(
                message["ts"],
                slack_blocks.visible(message),
                {each["text"]["text"]: each["value"] for each in slack_blocks.buttons(message)},
                files={f["name"]: self.workspace.files[f["id"]] for f in message.get("files", ())},
            )
            for message in self.workspace.bot_messages(*where)
        ]

    def has_unread(self):
        return bool(self.socket.pending)

    def is_connected(self):
        return self.socket.connected

    def rate_limit_next_write(self, seconds):
        self.fail_next(WRITES, "ratelimited", 429, seconds)

    async def disconnect(self):
        self.socket.drop()


class Adapter:
    """The real channel, listening for a Recorder. Use with `async with`."""

    def __init__(self, slack, **options):
        self.slack, self.heard, self.task = slack, Recorder(COMMANDS), None
        given = {"bot_token": slack.bot_token, "app_token": slack.app_token} | options
        self.channel = SlackChannel(api_url=slack.api_url.rstrip("/"), **given)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc):
        await self.stop()
        await self.channel.close()

    async def start(self):
        before = self.heard.connections
        self.task = asyncio.create_task(self.channel.listen(self.heard))
        await eventually(lambda: self.heard.connections > before or self.task.done())
        if self.task.done():
            self.task.result()
        return self

    async def stop(self):
        if self.task:
            self.task.cancel()
            await asyncio.gather(self.task, return_exceptions=True)
            await eventually(lambda: not self.slack.socket.connected)

    async def acknowledged(self):
        """All that was passed on, once every envelope has been acknowledged."""
        await eventually(lambda: not self.slack.socket.pending)
        return self.heard.messages

    async def hears(self, text):
        await eventually(lambda: text in self.heard.texts, lambda: self.heard.texts)

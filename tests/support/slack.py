"""The Slack stand-in as a Platform. `where` is a channel and a thread, which may be None."""

from dataclasses import replace

from hydra_channels.protocol import Pace
from hydra_channels.slack.channel import LIMITS, SlackChannel
from tests.rig import slack_blocks
from tests.rig.slack import WRITES, Slack
from tests.rig.slack_workspace import MENTION, escape
from tests.support.platform import Seen

UNPACED = replace(
    LIMITS, conversation_pace=Pace(), place_pace=Pace(), edit_pace=Pace(), edit_interval=0.02
)


class SlackPlatform(Slack):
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

    def is_connected(self):
        return self.socket.connected

    def rate_limit_next_write(self, seconds):
        self.fail_next(WRITES, "ratelimited", 429, seconds)

    async def disconnect(self):
        self.socket.drop()

"""The people's side of the Slack stand-in: channels, their messages, and the events they cause."""

import itertools
import time

from tests.rig import slack_blocks

BOT_USER, BOT_ID, TEAM = "U0HYDRA", "B0HYDRA", "T0RIG"
MENTION = f"<@{BOT_USER}>"


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class Workspace:
    def __init__(self, socket):
        self.socket = socket
        self.channels: dict[str, dict[str, dict]] = {}  # Those the bot is in; messages by ts.
        self.files: dict[str, bytes] = {}
        self.url = ""
        self.response_urls: list[list] = []  # Each one's channel, and how often it was used.
        self.responses: list[dict] = []
        self._ids = itertools.count(1)
        self._microseconds = 0

    def direct(self, user):
        self.channels.setdefault(channel := f"D{user[1:]}", {})
        return channel

    def new_channel(self):
        self.channels[channel := f"C{next(self._ids):04}"] = {}
        return channel

    def stamp(self):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._microseconds, 10**6))

    def add(self, channel, user, text, thread=None, **fields):
        """Put a message in the history, with no event. `text` is in Slack's encoding."""
        message = {"type": "message", "user": user, "text": text, "ts": self.stamp()} | fields
        if parent := self.channels[channel].get(thread):
            parent |= {"thread_ts": thread, "latest_reply": message["ts"]}
            message |= {"thread_ts": thread, "parent_user_id": parent.get("user")}
        self.channels[channel][message["ts"]] = message
        return message

    def say(self, channel, user, text, thread=None, **fields):
        message = self.add(channel, user, text, thread, **fields)
        self.announce(channel, message)
        return message

    def announce(self, channel, message):
        """Returns the envelopes: a mention in a channel makes two."""
        direct = channel.startswith("D")
        event = message | {"channel": channel}
        events = [event | {"channel_type": "im" if direct else "channel"}]
        if MENTION in message.get("text", "") and not direct:
            events.insert(0, event | {"type": "app_mention"})
        return [self.event(each) for each in events]

    def event(self, event):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}"}
        return self.socket.push("events_api", payload | {"event": event})

    def changed(self, channel, message):
        event = {"type": "message", "subtype": "message_changed", "hidden": True}
        return self.event(event | {"channel": channel, "ts": self.stamp(), "message": {**message}})

    def edit(self, channel, message, text):
        message |= {"text": text, "edited": {"user": message["user"], "ts": self.stamp()}}
        return self.changed(channel, message)

    def delete(self, channel, message):
        event = {"type": "message", "subtype": "message_deleted", "hidden": True}
        event |= {"deleted_ts": message["ts"], "previous_message": message}
        del self.channels[channel][message["ts"]]
        return self.event(event | {"channel": channel, "ts": self.stamp()})

    def response_url(self, channel):
        self.response_urls.append([channel, 0])
        return f"{self.url}/commands/{len(self.response_urls) - 1}"

    def press(self, channel, user, ts, value):
        action = {"type": "button", "block_id": "b", "action_id": "hydra-0", "value": value}
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "name": user.lower(), "team_id": TEAM},
            "channel": {"id": channel},
            "container": {"type": "message", "channel_id": channel, "message_ts": ts},
            "message": dict(self.channels.get(channel, {}).get(ts, {"ts": ts})),
            "response_url": self.response_url(channel),
            "actions": [action | {"action_ts": self.stamp()}],
        }
        return self.socket.push("interactive", payload)

    def slash(self, channel, user, text):
        who = {"team_id": TEAM, "user_id": user, "user_name": user.lower(), "channel_id": channel}
        what = {"command": "/hydra", "text": text, "trigger_id": self.stamp()}
        what["response_url"] = self.response_url(channel)
        return self.socket.push("slash_commands", who | what)

    def bot_messages(self, channel, thread=None):
        return [
            message
            for message in self.channels[channel].values()
            if message.get("user") == BOT_USER and thread_of(message) == thread
        ]

    def transcript(self, channel, thread=None):
        return [slack_blocks.visible(message) for message in self.bot_messages(channel, thread)]


def thread_of(message):
    """None for a message at the top of its channel."""
    return message["thread_ts"] if "parent_user_id" in message else None

"""The stand-ins, with a record of each message that the bot has put on them."""

import contextlib
import time
from collections import defaultdict
from dataclasses import dataclass

from tests.rig import chats, discord_world, slack_blocks, slack_workspace
from tests.support.platform import Seen
from tests.support.stage import PLATFORMS


@dataclass(frozen=True)
class Sent:
    at: float
    look: object
    """Gives the message as it is now, or None once it is deleted."""


class Witness:
    """Cheaper than `Platform.shown`, which renders a conversation's whole history."""

    def __init__(self):
        self.platforms = {name: make() for name, make in PLATFORMS.items()}
        self.servers = {n: getattr(p, "server", p) for n, p in self.platforms.items()}
        self.sent = defaultdict(list)
        """By platform's name and `where`."""
        self._watch_telegram(self.platforms["telegram"].chats)
        self._watch_discord(self.platforms["discord"].world)
        self._watch_slack(self.platforms["slack"].workspace)

    @contextlib.asynccontextmanager
    async def listening(self):
        async with contextlib.AsyncExitStack() as stack:
            for platform in self.platforms.values():
                await stack.enter_async_context(platform)
            yield self

    def all_connected(self):
        return all(each.is_connected() for each in self.platforms.values())

    def shown(self, place, start=0, end=None):
        return list(filter(None, (each.look() for each in self.sent[place][start:end])))

    def _note(self, name, where, holder, key, read):
        def look():
            return Seen(str(key), *read(holder[key])) if key in holder else None

        self.sent[name, where].append(Sent(time.monotonic(), look))

    def _watch_telegram(self, people):
        def read(message):
            rows = message.get("reply_markup", {}).get("inline_keyboard", [])
            name = message.get("document", {}).get("file_name", "")
            buttons = {each["text"]: each["callback_data"] for row in rows for each in row}
            return name + chats.text_of(message), buttons

        def add(chat, sender, fields, add=people.add):
            message = add(chat, sender, fields)
            if sender == chats.BOT:
                where = (chat, topic) if (topic := fields.get("message_thread_id")) else chat
                self._note("telegram", where, people.messages[chat], message["message_id"], read)
            return message

        people.add = add

    def _watch_discord(self, world):
        def read(message):
            names = "".join(each["filename"] for each in message["attachments"])
            buttons = (each for row in message["components"] for each in row["components"])
            text = names + message["content"].replace("\\", "")
            return text, {each["label"]: each["custom_id"] for each in buttons}

        def say(sender, channel, *rest, say=world.say, **fields):
            message = say(sender, channel, *rest, **fields)
            if sender == discord_world.BOT_ID:
                self._note("discord", channel.id, channel.messages, int(message["id"]), read)
            return message

        world.say = say

    def _watch_slack(self, workspace):
        def read(message):
            names = "".join(each["name"] for each in message.get("files", ()))
            buttons = {b["text"]["text"]: b["value"] for b in slack_blocks.buttons(message)}
            return names + slack_blocks.visible(message), buttons

        def add(channel, user, text, thread=None, add=workspace.add, **fields):
            message = add(channel, user, text, thread, **fields)
            if user == slack_workspace.BOT_USER:
                holder = workspace.channels[channel]
                self._note("slack", (channel, thread), holder, message["ts"], read)
            return message

        workspace.add = add

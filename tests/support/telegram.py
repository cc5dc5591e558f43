"""The Telegram stand-in, as a Platform. `where` is a chat's id, or that and a topic's."""

import itertools
import re
from dataclasses import replace

from hydra_channels.protocol import Pace
from hydra_channels.telegram.channel import LIMITS, TelegramChannel
from tests.rig.chats import BOT, text_of
from tests.rig.flood import WRITES, Flood
from tests.rig.telegram import Telegram
from tests.support.platform import Seen

UNPACED = replace(
    LIMITS, conversation_pace=Pace(), place_pace=Pace(), overall_pace=Pace(), edit_interval=0.02
)
_MENTION = re.compile(r"(?<![\w@/])@[a-zA-Z]\w{4,31}")


class TelegramPlatform:
    name = "telegram"

    def __init__(self, server=None):
        self.server = server or Telegram()
        self.chats = self.server.chats
        self.secrets = [self.server.token]
        self._ids = itertools.count(500)

    async def __aenter__(self):
        await self.listen()
        self.env = {"TELEGRAM_BOT_TOKEN": self.server.token, "TELEGRAM_API_URL": self.server.url}
        return self

    async def __aexit__(self, *exc):
        await self.unplug()

    @property
    def refusals(self):
        refused = (call for call in self.server.calls if call.status in (400, 429))
        return [f"{c.method}: {c.error}" for c in refused if "not modified" not in c.error]

    @property
    def pings(self):
        """Telegram finds @names by itself, outside code and links. Only a group's members hear."""
        found = []
        for call in self.server.calls:
            if call.method in WRITES and call.status == 200 and call.params["chat_id"] < 0:
                found += _mentioned(str(call.params.get("text", "")), call.params.get("entities"))
        return found

    def user_id(self, person):
        return str(person)

    def make_channel(self, settings, *, paced):
        token, url = settings.telegram_token, settings.telegram_url
        if paced:
            return TelegramChannel(token, url)
        return TelegramChannel(token, url, limits=UNPACED, poll_seconds=1, poll_grace=1)

    def enforce_flood_limits(self):
        self.server.flood = Flood()

    def direct(self, person):
        return person

    def new_group(self):
        return -next(self._ids)

    def new_topic(self, group):
        return group, self.chats.open_topic(group)

    def say(self, person, where, text, *, mention=False, uploads=(), **fields):
        chat, topic = _parts(where)
        text = f"@{BOT['username']} {text}".strip() if mention else text
        extra = {"user_id": person, "topic": topic} | fields
        if len(uploads) > 1:
            extra["media_group_id"] = str(next(self._ids))
        for upload in uploads:
            if upload.media_type == "image/jpeg":
                self.chats.send_photo(chat, upload.data, text, **extra)
            elif upload.media_type == "audio/ogg" and not text:
                self.chats.send_voice(chat, upload.data, **extra)
            else:
                file = (upload.name, upload.data, upload.media_type)
                self.chats.send_document(chat, *file, text, **extra)
            text = ""
        if not uploads:
            self.chats.say(chat, text, **extra)
        return where

    def reply(self, person, where, to, text):
        chat, topic = _parts(where)
        original = self.chats.messages[chat][int(to.id)]
        self.chats.say(chat, text, user_id=person, topic=topic, reply_to=original)

    def edit(self, person, where, old, new):
        if new is not None:  # Telegram tells a bot of no deletion.
            messages = self.chats.messages[_parts(where)[0]].values()
            (message,) = (
                m for m in messages if m["from"]["id"] == person and text_of(m).endswith(old)
            )
            self.chats.edit(message, text_of(message).removesuffix(old) + new)

    def press(self, person, where, on, data):
        chat = _parts(where)[0]
        # Someone who was never shown the message can only claim that it is in their own chat.
        claimed = {"chat": {"id": chat, "type": "private"}} if chat > 0 else {}
        message = on.raw or self.chats.messages[chat][int(on.id)]
        self.chats.press_on(message | claimed, data, person)

    def shown(self, where):
        chat, topic = _parts(where)
        messages = self.chats.bot_messages(chat)
        return [self._seen(each) for each in messages if _topic_of(each) == topic]

    def ever_shown(self, where):
        return "\n".join(shown.text for shown in self.chats.shown[_parts(where)[0]])

    def has_unread(self):
        return bool(self.chats.pending)

    def is_connected(self):
        return self.server.open_polls > 0

    def rate_limit_next_write(self, seconds):
        self.server.fail_next(status=429, method=WRITES, retry_after=seconds)

    async def disconnect(self):
        self.server.drop_connections()

    async def unplug(self):
        await self.server.unplug()

    async def listen(self):
        await self.server.listen()

    def _seen(self, message):
        rows = message.get("reply_markup", {}).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        sent = [message["document"]] if "document" in message else message.get("photo", [])
        files = {
            self.server.file_names[each["file_id"]]: self.chats.files[each["file_id"]]
            for each in sent
        }
        number, silent = str(message["message_id"]), message.get("silent")
        return Seen(number, text_of(message), buttons, silent, files, message)


def _parts(where):
    return where if isinstance(where, tuple) else (where, None)


def _topic_of(message):
    """A chain of replies has a thread id too, but is no place of its own."""
    return message["message_thread_id"] if message.get("is_topic_message") else None


def _mentioned(text, entities):
    inert = [each for each in entities or () if each["type"] in ("code", "pre", "text_link")]
    for found in _MENTION.finditer(text):
        at = len(text[: found.start()].encode("utf-16-le")) // 2
        if not any(each["offset"] <= at < each["offset"] + each["length"] for each in inert):
            yield found[0]

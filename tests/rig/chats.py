"""The user's side of the Telegram stand-in: chats, their transcripts, and injected updates."""

from __future__ import annotations

import asyncio
import itertools
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tests.rig.markup import utf16_len

Json = dict[str, Any]

BOT: Json = {"id": 7000000001, "is_bot": True, "first_name": "Rig", "username": "hydra_test_bot"}
_AUTO_ENTITY = re.compile(r"(?P<bot_command>^/\w+(?:@\w+)?)|(?P<mention>(?<!\w)@\w{3,})")


@dataclass
class Update:
    """One injected update, and when the bot first fetched it and confirmed it."""

    id: int
    kind: str
    body: Json
    injected_at: float = field(default_factory=time.monotonic)
    handed_at: float | None = None
    confirmed_at: float | None = None
    deliveries: int = 0


@dataclass(frozen=True)
class Shown:
    """One change on the user's screen; ``kind`` is send, edit, draft or delete."""

    at: float
    kind: str
    message_id: int
    text: str


def text_of(message: Json) -> str:
    return str(message.get("text") or message.get("caption") or "")


def _user(user_id: int) -> Json:
    return {"id": user_id, "is_bot": False, "first_name": f"User{user_id}"}


def _text_fields(text: str, key: str = "text", entities_key: str = "entities") -> Json:
    entities = [
        {"type": m.lastgroup, "offset": utf16_len(text[: m.start()]), "length": utf16_len(m[0])}
        for m in _AUTO_ENTITY.finditer(text)
    ]
    return {name: value for name, value in ((key, text), (entities_key, entities)) if value}


class Chats:
    """Positive chat ids are private chats with the user of that id; negative ones are groups."""

    def __init__(self) -> None:
        self.messages: dict[int, dict[int, Json]] = defaultdict(dict)
        self.shown: dict[int, list[Shown]] = defaultdict(list)
        self.files: dict[str, bytes] = {}
        self.pending: list[Update] = []
        self.allowed_updates: list[str] = []
        self.topics: dict[int, dict[int, Json]] = defaultdict(dict)  # Their opening messages.
        self.migrated: dict[int, int] = {}
        self.privacy_mode = False
        self.administered: set[int] = set()  # Groups in which the bot is an admin.
        self.wakeup = asyncio.Event()
        self._update_ids = itertools.count(1000)
        self._message_ids = itertools.count(1)

    def bot_messages(self, chat_id: int) -> list[Json]:
        return [m for m in self.messages[chat_id].values() if m["from"]["is_bot"]]

    def transcript(self, chat_id: int) -> list[str]:
        """The bot's messages as they stand now: edits applied, deletions and drafts gone."""
        return [text_of(message) for message in self.bot_messages(chat_id)]

    def say(
        self,
        chat_id: int,
        text: str,
        *,
        user_id: int | None = None,
        topic: int | None = None,
        reply_to: Json | None = None,
        **extra: Any,
    ) -> Update:
        """A user writes. In a group, pass ``user_id``; ``extra`` adds Message fields."""
        fields = _text_fields(text)
        if reply_to:
            fields["reply_to_message"] = {
                key: value for key, value in reply_to.items() if key != "reply_to_message"
            }
            if chat_id < 0:  # A chain of replies has a thread id too, but no topic flag.
                first = reply_to.get("message_thread_id", reply_to["message_id"])
                fields["message_thread_id"] = first
        if topic:
            fields |= {"message_thread_id": topic, "is_topic_message": True}
            fields.setdefault("reply_to_message", self.topics[chat_id][topic])
        return self.push("message", self.add(chat_id, _user(user_id or chat_id), fields | extra))

    def open_topic(self, chat_id: int, by: Json | None = None) -> int:
        """Returns the topic's id, which is that of its opening message."""
        created = {"forum_topic_created": {"name": "Topic", "icon_color": 7322096}}
        opening = self.add(chat_id, by or _user(1), created | {"is_topic_message": True})
        topic = opening["message_thread_id"] = opening["message_id"]
        self.topics[chat_id][topic] = self.messages[chat_id].pop(topic)
        self.push("message", opening)
        return int(topic)

    def migrate(self, old: int, new: int, *, announce: bool = True) -> None:
        """A group becomes a supergroup. Unannounced, only a refused call tells the bot."""
        self.migrated[old] = new
        if announce:
            self.say(old, "", user_id=1, migrate_to_chat_id=new)
            as_group = {"sender_chat": {"id": new, "type": "supergroup", "title": "G"}}
            self.say(new, "", user_id=1, migrate_from_chat_id=old, **as_group)

    def send_voice(self, chat_id: int, data: bytes, **extra: Any) -> Update:
        voice = self.store(data) | {"duration": 8, "mime_type": "audio/ogg"}
        return self.say(chat_id, "", voice=voice, **extra)

    def send_photo(self, chat_id: int, data: bytes, caption: str = "", **extra: Any) -> Update:
        photo = [self.store(data) | {"width": 640, "height": 480}]
        extra |= _text_fields(caption, "caption", "caption_entities")
        return self.say(chat_id, "", photo=photo, **extra)

    def send_document(
        self, chat_id: int, name: str, data: bytes, mime: str, caption: str = "", **extra: Any
    ) -> Update:
        document = self.store(data) | {"file_name": name, "mime_type": mime}
        extra |= _text_fields(caption, "caption", "caption_entities")
        return self.say(chat_id, "", document=document, **extra)

    def edit(self, message: Json, text: str) -> Update:
        keys = ("text", "entities") if "text" in message else ("caption", "caption_entities")
        message.pop(keys[1], None)
        message.update(_text_fields(text, *keys), edit_date=int(time.time()))
        return self.push("edited_message", message)

    def press(self, chat_id: int, label: str, *, user_id: int | None = None) -> Update:
        """Press the newest inline button whose label contains ``label``."""
        for message in reversed(self.bot_messages(chat_id)):
            rows = message.get("reply_markup", {}).get("inline_keyboard", [])
            for button in itertools.chain.from_iterable(rows):
                if label in button["text"]:
                    return self.press_on(message, button["callback_data"], user_id or chat_id)
        raise LookupError(f"no button {label!r} in chat {chat_id}")

    def press_on(self, message: Json, data: str, user_id: int) -> Update:
        query = {
            "id": str(time.monotonic_ns()),
            "from": _user(user_id),
            "message": dict(message),
            "chat_instance": str(message["chat"]["id"]),
            "data": data,
        }
        return self.push("callback_query", query)

    def push(self, kind: str, body: Json) -> Update:
        update = Update(next(self._update_ids), kind, dict(body))
        wanted = not self.allowed_updates or kind in self.allowed_updates
        if wanted and not (kind == "message" and self._is_private_to_group(body)):
            self.pending.append(update)
            self.wakeup.set()
        return update

    def _is_private_to_group(self, message: Json) -> bool:
        chat_id, text = message["chat"]["id"], text_of(message)
        if not self.privacy_mode or chat_id > 0 or chat_id in self.administered:
            return False
        answers_bot = message.get("reply_to_message", {}).get("from") == BOT
        return bool(text) and not text.startswith("/") and not answers_bot

    def add(self, chat_id: int, sender: Json, fields: Json) -> Json:
        private = {"type": "private", "first_name": f"User{chat_id}"}
        chat = {"id": chat_id} | (private if chat_id > 0 else {"type": "supergroup", "title": "G"})
        message_id = next(self._message_ids)
        message = {"message_id": message_id, "date": int(time.time()), "chat": chat, "from": sender}
        self.messages[chat_id][message_id] = message | fields
        return self.messages[chat_id][message_id]

    def store(self, data: bytes) -> Json:
        file_id = f"file{len(self.files)}"
        self.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data)}

    def show(self, chat_id: int, kind: str, message_id: int, text: str) -> None:
        self.shown[chat_id].append(Shown(time.monotonic(), kind, message_id, text))

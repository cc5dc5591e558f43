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
        self.wakeup = asyncio.Event()
        self._update_ids = itertools.count(1000)
        self._message_ids = itertools.count(1)

    def bot_messages(self, chat_id: int) -> list[Json]:
        return [m for m in self.messages[chat_id].values() if m["from"]["is_bot"]]

    def transcript(self, chat_id: int) -> list[str]:
        """The bot's messages as they stand now: edits applied, deletions and drafts gone."""
        return [text_of(message) for message in self.bot_messages(chat_id)]

    def say(self, chat_id: int, text: str, *, user_id: int | None = None, **extra: Any) -> Update:
        """A user writes. In a group, pass ``user_id``; ``extra`` adds Message fields."""
        sender = _user(user_id or chat_id)
        return self.push("message", self.add(chat_id, sender, _text_fields(text) | extra))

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

    def edit(self, original: Update, text: str) -> Update:
        message = self.messages[original.body["chat"]["id"]][original.body["message_id"]]
        message.pop("entities", None)
        message.update(_text_fields(text), edit_date=int(time.time()))
        return self.push("edited_message", message)

    def press(self, chat_id: int, label: str, *, user_id: int | None = None) -> Update:
        """Press the newest inline button whose label contains ``label``."""
        for message in reversed(self.bot_messages(chat_id)):
            rows = message.get("reply_markup", {}).get("inline_keyboard", [])
            for button in itertools.chain.from_iterable(rows):
                if label in button["text"]:
                    query = {
                        "id": str(time.monotonic_ns()),
                        "from": _user(user_id or chat_id),
                        "message": dict(message),
                        "chat_instance": str(chat_id),
                        "data": button["callback_data"],
                    }
                    return self.push("callback_query", query)
        raise LookupError(f"no button {label!r} in chat {chat_id}")

    def push(self, kind: str, body: Json) -> Update:
        update = Update(next(self._update_ids), kind, dict(body))
        if not self.allowed_updates or kind in self.allowed_updates:
            self.pending.append(update)
            self.wakeup.set()
        return update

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

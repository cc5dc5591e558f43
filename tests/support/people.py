"""Someone with a phone."""

import os
import time

from tests.rig.chats import text_of
from tests.rig.loopback import until

PATIENCE = float(os.environ.get("TEST_PATIENCE", 60))


def labels(message):
    rows = message.get("reply_markup", {}).get("inline_keyboard", [])
    return [button["text"] for row in rows for button in row]


class Person:
    def __init__(self, chats, user_id):
        self.chats, self.id = chats, user_id
        self._read = {}

    @property
    def messages(self):
        return self.chats.bot_messages(self.id)

    @property
    def transcript(self):
        return self.chats.transcript(self.id)

    @property
    def everything_shown(self):
        """Each state of each message, including those that were edited away."""
        return "\n".join(shown.text for shown in self.chats.shown[self.id])

    def send(self, text, **extra):
        self.mark_read()
        return self.chats.say(self.id, text, **extra)

    def mark_read(self):
        self._read = {message["message_id"]: text_of(message) for message in self.messages}

    async def says(self, text, expecting=""):
        """The first new, finished message that has the expected words."""
        self.send(text)
        return text_of(await self._find(lambda message: self._is_answer(message, expecting), text))

    async def taps(self, label, expecting=None):
        """Press the newest button with this label, once there is one."""
        await self.card(label)
        self.mark_read()
        self.chats.press(self.id, label)
        if expecting is not None:
            return text_of(await self._find(lambda m: self._is_answer(m, expecting), expecting))
        await until(lambda: not self.chats.pending, PATIENCE, 0.005)
        return None

    def press_data(self, data, on):
        """Send a button's data, whether or not this person was ever shown that button."""
        self.mark_read()
        user = {"id": self.id, "is_bot": False, "first_name": "X"}
        message = dict(on, chat={"id": self.id, "type": "private"})
        query = {"from": user, "message": message, "chat_instance": "1", "data": data}
        return self.chats.push("callback_query", query | {"id": str(time.monotonic_ns())})

    async def sees(self, words):
        return text_of(await self._find(lambda message: words in text_of(message), words))

    async def gets(self, words=""):
        """Like `says`, for an answer to something already sent."""
        return text_of(await self._find(lambda message: self._is_answer(message, words), words))

    async def card(self, label, showing=""):
        return await self._find(lambda m: label in labels(m) and showing in text_of(m), label)

    def files(self):
        sent = [
            m.get("document") or m["photo"][0]
            for m in self.messages
            if {"document", "photo"} & m.keys()
        ]
        return {file.get("file_name", "photo"): self.chats.files[file["file_id"]] for file in sent}

    def _is_answer(self, message, words):
        new = message["message_id"] not in self._read
        changed = words and self._read.get(message["message_id"]) != text_of(message)
        return (new or changed) and "Stop" not in labels(message) and words in text_of(message)

    async def _find(self, matches, what):
        found = await until(lambda: any(map(matches, self.messages)), PATIENCE, 0.005)
        assert found, f"nothing for {what!r} in {self.transcript}"
        return next(filter(matches, self.messages))


def button_data(message, label):
    rows = message["reply_markup"]["inline_keyboard"]
    return next(b["callback_data"] for row in rows for b in row if b["text"] == label)

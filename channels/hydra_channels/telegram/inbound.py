"""Telegram updates, as Incoming messages."""

import re
import time

from telegram import Chat, Message, Update, User

from hydra_channels.protocol import Attachment, Incoming

UPDATE_KINDS = (Update.MESSAGE, Update.CALLBACK_QUERY)
_ADDRESSED_COMMAND = re.compile(r"\s*(/[\w-]+)@(\w+)")


def translate(update: Update, bot: User) -> Incoming | None:
    """None for what is not meant for Hydra."""
    chat, sender = update.effective_chat, update.effective_user
    if not chat or not sender or sender.is_bot or chat.type != Chat.PRIVATE:
        return None
    who = (str(chat.id), str(sender.id), sender.full_name)
    if press := update.callback_query:
        return Incoming(f"press:{press.id}", *who, press.data or "", time.time(), pressed=True)
    if not (message := update.message):
        return None
    text = message.text or message.caption or ""
    if addressed := _ADDRESSED_COMMAND.match(text):
        if addressed[2].lower() != (bot.username or "").lower():
            return None
        text = addressed[1] + text[addressed.end() :]
    attachments = _attachments(message)
    if not text and not attachments:
        return None
    sent_at = message.date.timestamp()
    # Update ids restart after an idle week, and message ids with a new bot.
    key = f"{chat.id}:{message.message_id}:{sent_at:.0f}"
    return Incoming(key, *who, text, sent_at, attachments=attachments)


def _attachments(message: Message) -> tuple[Attachment, ...]:
    if message.photo:
        photo = message.photo[-1]
        return (Attachment(photo.file_id, "photo.jpg", "image/jpeg", photo.file_size or 0),)
    if file := message.document or message.voice or message.audio or message.video:
        name = getattr(file, "file_name", None) or "attachment"
        media_type = file.mime_type or "application/octet-stream"
        return (Attachment(file.file_id, name, media_type, file.file_size or 0),)
    if other := message.effective_attachment:  # A sticker, a poll, a location.
        return (Attachment("", type(other).__name__.lower(), ""),)
    return ()

"""Telegram updates, as what the listener is told."""

import re
import time

from telegram import (
    CallbackQuery,
    Chat,
    ExternalReplyInfo,
    MaybeInaccessibleMessage,
    Message,
    Update,
    User,
)

from hydra_channels.protocol import (
    Attachment,
    Incoming,
    Listener,
    group_conversation,
    unprompted_in,
)
from hydra_channels.telegram.mentions import Addressee, address, replied_to
from hydra_channels.telegram.pieces import Pieces

# With the name and type to assume. An animation is also a document, so it has to come before.
_FILES = (
    ("voice", "voice.ogg", "audio/ogg"),
    ("audio", "audio.mp3", "audio/mpeg"),
    ("video", "video.mp4", "video/mp4"),
    ("video_note", "video-note.mp4", "video/mp4"),
    ("animation", "animation.mp4", "video/mp4"),
    ("document", "document", "application/octet-stream"),
)
UPDATE_KINDS = (Update.MESSAGE, Update.CALLBACK_QUERY)


def attached(message: Message) -> tuple[Attachment, ...]:
    if files := _files(message):
        return files
    if other := message.effective_attachment or message.checklist:  # A sticker, a poll, a place.
        kind = re.sub("(?<=.)(?=[A-Z])", " ", type(other).__name__).lower()
        return (Attachment("", kind, ""),)
    return ()


def replied_attachments(original: Message | ExternalReplyInfo | None) -> tuple[Attachment, ...]:
    """The readable attachments of the message that is replied to.

    Others are left out, so that a reply to a sticker is not refused because of it.
    """
    if original and (original.photo or original.document) and not original.animation:
        return _files(original)
    return ()


def _files(message: Message | ExternalReplyInfo) -> tuple[Attachment, ...]:
    if message.photo:
        photo = message.photo[-1]
        return (Attachment(photo.file_id, "photo.jpg", "image/jpeg", photo.file_size or 0),)
    for kind, usual_name, usual_type in _FILES:
        if file := getattr(message, kind):
            name = getattr(file, "file_name", None) or usual_name
            media_type = getattr(file, "mime_type", None) or usual_type
            return (Attachment(file.file_id, name, media_type, file.file_size or 0),)
    return ()


class Reader:
    """Passes updates to the listener.

    It lives as long as its channel, since a connection can drop in the middle of an album.
    """

    def __init__(self) -> None:
        self._pieces = Pieces()

    def read(self, update: Update, bot: User, listener: Listener) -> None:
        if update.callback_query and (press := _press(update.callback_query)):
            listener.receive(press)
        if not (message := update.message):
            return
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            old = message.migrate_from_chat_id or message.chat_id
            new = message.migrate_to_chat_id or message.chat_id
            listener.moved(group_conversation(old), group_conversation(new))
            return
        for incoming in self._meant_for_hydra(message, bot, listener):
            listener.receive(incoming)

    def _meant_for_hydra(self, message: Message, bot: User, listener: Listener) -> list[Incoming]:
        sender = message.from_user
        # Anonymous admins and channels write as a chat, under an id that they all share.
        if not sender or sender.is_bot or message.sender_chat:
            return []
        if not (message.text or attached(message)):  # Someone joined, or pinned a message.
            return []
        names = {name for entry in listener.menu for name in entry.names}
        addressee, text = address(message, bot, names)
        if addressee is Addressee.ANOTHER_BOT:
            return []
        incoming = _incoming(message, sender, text)
        if message.chat.type == Chat.PRIVATE:
            return [incoming]
        calls = addressee is Addressee.HYDRA or _needs_no_mention(message, text, listener)
        return self._pieces.admit(incoming, calls=calls)


def _needs_no_mention(message: Message, text: str, listener: Listener) -> bool:
    """Whether a group's message is for Hydra though it has no mention.

    A reply to someone else, or another bot's command, never is.
    """
    if not message.is_topic_message or replied_to(message) or text.startswith("/"):
        return False
    waived = listener.recall(unprompted_in(group_conversation(message.chat_id)))
    return _conversation(message) in (waived or ())


def _press(press: CallbackQuery) -> Incoming | None:
    if not press.message or press.from_user.is_bot or press.message.chat.type == Chat.CHANNEL:
        return None
    who = (_conversation(press.message), str(press.from_user.id), press.from_user.full_name)
    text, card = press.data or "", str(press.message.message_id)
    return Incoming(f"press:{press.id}", *who, text, time.time(), pressed=True, reply_to=card)


def _incoming(message: Message, sender: User, text: str) -> Incoming:
    sent_at = message.date.timestamp()
    answered = replied_to(message)
    original = answered or message.external_reply
    return Incoming(
        # Update ids restart after an idle week, and message ids with a new bot.
        f"{message.chat_id}:{message.message_id}:{sent_at:.0f}",
        _conversation(message),
        str(sender.id),
        sender.full_name,
        text,
        sent_at,
        attachments=attached(message) + replied_attachments(original),
        album=message.media_group_id,
        quoted=_quoted(message),
        reply_to=str(answered.message_id) if answered else None,
    )


def _conversation(message: MaybeInaccessibleMessage) -> str:
    if message.chat.type == Chat.PRIVATE:
        return str(message.chat.id)
    # Outside topics, the same field marks a chain of replies.
    topic = isinstance(message, Message) and message.is_topic_message and message.message_thread_id
    return group_conversation(message.chat.id, topic)


def _quoted(message: Message) -> str:
    if message.quote and not message.forward_origin:  # The part that the sender selected.
        return message.quote.text
    source = message if message.forward_origin else replied_to(message)
    return (source.text or source.caption or "") if source else ""

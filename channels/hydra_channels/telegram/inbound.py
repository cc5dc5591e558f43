"""Telegram updates, as what the listener is told."""

import time
from dataclasses import replace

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
    Incoming,
    Listener,
    group_conversation,
    unprompted_in,
)
from hydra_channels.source_text import lines
from hydra_channels.telegram import content
from hydra_channels.telegram.mentions import Addressee, address, replied_to
from hydra_channels.telegram.pieces import Pieces

UPDATE_KINDS = (Update.MESSAGE, Update.EDITED_MESSAGE, Update.CALLBACK_QUERY)


class Reader:
    """Passes updates to the listener.

    It lives as long as its channel, since a connection can drop in the middle of an album.
    """

    def __init__(self) -> None:
        self._pieces: Pieces | None = None

    def read(self, update: Update, bot: User, listener: Listener) -> bool:
        """Returns whether it passed on a message."""
        if update.callback_query and (press := _press(update.callback_query)):
            listener.receive(press)
        if not (message := update.message or update.edited_message):
            return False
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            old = message.migrate_from_chat_id or message.chat_id
            new = message.migrate_to_chat_id or message.chat_id
            listener.moved(group_conversation(old), group_conversation(new))
            return False
        meant = self._meant_for_hydra(message, bot, listener, bool(update.edited_message))
        for incoming in meant:
            listener.receive(incoming)
        return bool(meant)

    def _meant_for_hydra(
        self, message: Message, bot: User, listener: Listener, edited: bool
    ) -> list[Incoming]:
        sender = message.from_user
        # Anonymous admins and channels write as a chat, under an id that they all share.
        if not sender or sender.is_bot or message.sender_chat or content.is_notice(message):
            return []
        names = {name for entry in listener.menu for name in entry.names}
        addressee, text = address(message, bot, names)
        if addressee is Addressee.ANOTHER_BOT:
            return []
        incoming = _incoming(message, sender, text)
        if edited:
            incoming = replace(incoming, edited_at=(message.edit_date or message.date).timestamp())
        if message.chat.type == Chat.PRIVATE:
            return [incoming]
        calls = addressee is Addressee.HYDRA or _needs_no_mention(message, text, listener)
        if edited:
            return [incoming] if calls or incoming.album else []
        self._pieces = self._pieces or Pieces(listener)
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
    brought = filter(content.is_brought_along, content.attached(original) if original else ())
    return Incoming(
        # Update ids restart after an idle week, and message ids with a new bot.
        f"{message.chat_id}:{message.message_id}:{sent_at:.0f}",
        _conversation(message),
        str(sender.id),
        sender.full_name,
        text,
        sent_at,
        attachments=(*content.attached(message), *brought),
        album=message.media_group_id,
        quoted=_quoted(message, original),
        reply_to=str(answered.message_id) if answered else None,
        replied_as=str(message.message_id),
    )


def _conversation(message: MaybeInaccessibleMessage) -> str:
    if message.chat.type == Chat.PRIVATE:
        return str(message.chat.id)
    # Outside topics, the same field marks a chain of replies.
    topic = isinstance(message, Message) and message.is_topic_message and message.message_thread_id
    return group_conversation(message.chat.id, topic)


def _quoted(message: Message, original: Message | ExternalReplyInfo | None) -> str:
    if message.forward_origin:
        return content.words(message)
    if message.quote:  # The part that the sender selected.
        return content.formatted(message.quote.text, message.quote.entities or ())
    return lines([content.quotation(original) if original else "", content.part_answered(message)])

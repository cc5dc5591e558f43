"""What a Telegram message holds: its words, with what their formatting means, and its files."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from telegram import ExternalReplyInfo, Message, MessageEntity, TelegramObject
from telegram.constants import MessageAttachmentType, MessageType

from hydra_channels import source_text
from hydra_channels.escapes import longer_fence
from hydra_channels.protocol import Attachment
from hydra_channels.source_text import lines, linked
from hydra_channels.telegram import rich_message
from hydra_channels.telegram.pieces import SPLIT_PASTE
from hydra_channels.unreadable import NOTHING_READABLE

Mention = Callable[[str, int | None], str]
"""Gives the text for a mention, from its words and the user's id if known."""

# With the name and type to assume. An animation is also a document, so it has to come before.
_FILES = {
    "photo": ("photo.jpg", "image/jpeg"),
    "voice": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video-note.mp4", "video/mp4"),
    "animation": ("animation.mp4", "video/mp4"),
    "document": ("document", "application/octet-stream"),
}
_UNREADABLE = (*MessageAttachmentType, "giveaway", "giveaway_winners", "web_app_data")
_NOT_A_NOTICE = re.compile(
    "text|.*_id|sender_.*|reply_to_story|suggested_post_info|checklist|rich_message"
)
_NOTICES = [
    kind for kind in MessageType if kind not in _UNREADABLE and not _NOT_A_NOTICE.fullmatch(kind)
]
_NEWER_NOTICES = ("community_chat_added", "community_chat_removed", "community_chat_joined")
_STARTS_A_COMMAND = re.compile(r"\s*(?:@\w+[,:]?\s*)?/")
_MARKS = {MessageEntity.STRIKETHROUGH: "~~", MessageEntity.SPOILER: "||"}
_QUOTES = (MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE)


def _as_written(words: str, user: int | None) -> str:
    return words


def words(message: Message, mention: Mention = _as_written) -> str:
    if text := message.text or message.caption:
        text = formatted(text, message.entities or message.caption_entities, mention)
    elif rich := _rich(message):
        text = rich_message.RichMessage(mention).text(rich)
    else:
        text = _described(message)
    return lines([text, *_addresses_beside(message, text)])


def formatted(text: str, entities: Sequence[MessageEntity], mention: Mention = _as_written) -> str:
    """The text with the marks that the client took out of it, and the addresses behind it.

    Marks would change a command's arguments, or fall in the middle of a paste that was split.
    """
    if not entities:
        return text
    units, left = text.encode("utf-16-le"), sorted(entities, key=lambda e: (-e.offset, e.length))
    with_marks = len(text) < SPLIT_PASTE and not _STARTS_A_COMMAND.match(text)

    def cut(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    def between(start: int, end: int) -> str:
        done = ""
        while left and left[-1].offset < end:
            entity = left.pop()
            first = max(start, entity.offset)
            last = max(first, min(end, entity.offset + entity.length))
            done += cut(start, first)
            inner = between(first, last)
            if entity.type in (MessageEntity.MENTION, MessageEntity.TEXT_MENTION):
                inner = mention(inner, entity.user.id if entity.user else None)
            elif entity.url and entity.url.rstrip("/").partition("//")[2] != inner:
                inner = linked(inner, entity.url)
            elif entity.unix_time:
                inner = linked(inner, source_text.moment(entity.unix_time.timestamp()))
            elif entity.type == MessageEntity.ITALIC and _is_dunder(inner, cut(last, last + 2)):
                inner = f"__{inner}__"
            elif entity.type == MessageEntity.STRIKETHROUGH or (with_marks and inner != text):
                inner = _marked(entity, inner, cut(first - 1, first), cut(last, last + 1))
            done, start = done + inner, last
        return done + cut(start, end)

    return between(0, len(units) // 2)


def _is_dunder(word: str, after: str) -> bool:
    """Whether a word in italics was typed as `__init__.py` or `__call__()`."""
    return word.isascii() and word.isidentifier() and bool(re.match(r"\.[a-z]|\(", after))


def _marked(entity: MessageEntity, text: str, before: str, after: str) -> str:
    if entity.type == MessageEntity.CODE:
        return f"{longer_fence(text, 1)}{text}{longer_fence(text, 1)}"
    if entity.type == MessageEntity.PRE:
        block = source_text.fenced(text.strip("\n"), entity.language)
    elif entity.type in _QUOTES:
        block = source_text.quoted(text.strip("\n"))
    else:
        mark = next((mark for kind, mark in _MARKS.items() if kind == entity.type), "")
        return f"{mark}{text}{mark}"
    return "\n" * (before not in "\n") + block + "\n" * (after not in "\n")


def _addresses_beside(message: Message, text: str) -> Iterator[str]:
    """Those of a forwarded alert's buttons, and of a preview whose link was deleted."""
    for row in message.reply_markup.inline_keyboard if message.reply_markup else ():
        yield from (linked(button.text, button.url) for button in row if button.url)
    preview = message.link_preview_options and message.link_preview_options.url
    kinds = {each.type for each in message.entities}
    if isinstance(preview, str) and not kinds & {MessageEntity.URL, MessageEntity.TEXT_LINK}:
        yield "" if preview in text else preview


def _described(message: Message | ExternalReplyInfo) -> str:
    if checklist := message.checklist:
        tasks = (
            f"- [{'x' if task.completion_date else ' '}] {formatted(task.text, task.text_entities)}"
            for task in checklist.tasks
        )
        return lines([f"Checklist: {formatted(checklist.title, checklist.title_entities)}", *tasks])
    if poll := message.poll:
        options = (linked(option.text, _poll_extra(option.media)) for option in poll.options)
        return lines(
            [
                source_text.poll(linked(poll.question, _poll_extra(poll.media)), options),
                formatted(poll.description or "", poll.description_entities),
                formatted(poll.explanation or "", poll.explanation_entities),
            ]
        )
    if contact := message.contact:
        name = " ".join(filter(None, (contact.first_name, contact.last_name)))
        return lines([f"Contact: {name}, {contact.phone_number}", contact.vcard])
    if place := message.venue.location if message.venue else message.location:
        named = f"{message.venue.title}, {message.venue.address}" if message.venue else ""
        return lines([f"Location: {place.latitude}, {place.longitude}", named])
    return ""


def _poll_extra(media: TelegramObject | None) -> str:
    """The address that a question or an answer has with it, or the name of anything else."""
    fields = media.to_dict() if media else {}
    named = (f"not passed on: {kind.replace('_', ' ')}" for kind in fields)
    return str(fields.get("link", {}).get("url") or next(named, ""))


def part_answered(message: Message) -> str:
    """What a reply is to, if that is a story, or one line of a checklist or a poll."""
    if message.reply_to_story:
        return "[Not passed on: story]"
    original, parts = message.reply_to_message or message.external_reply, []
    if original and original.checklist:
        tasks = original.checklist.tasks
        parts = [each.text for each in tasks if each.id == message.reply_to_checklist_task_id]
    elif original and original.poll and (chosen := message.reply_to_poll_option_id):
        parts = [each.text for each in original.poll.options if each.persistent_id == chosen]
    return lines(f"[The reply is to: {part}]" for part in parts)


def quotation(original: Message | ExternalReplyInfo) -> str:
    """A message that is replied to, naming whatever of it is not brought along."""
    text = words(original) if isinstance(original, Message) else _described(original)
    left_out = (each.name for each in attached(original) if not is_brought_along(each))
    return lines([text, *(f"[Not passed on: {name}]" for name in left_out)])


def is_brought_along(attachment: Attachment) -> bool:
    """Whether a reply takes it over. A video would have it refused, and speech pass for its own."""
    return bool(attachment.reference) and not attachment.media_type.startswith(("video/", "audio/"))


def attached(message: Message | ExternalReplyInfo) -> tuple[Attachment, ...]:
    """The message's files. Whatever cannot be read is one with a name and no reference."""
    if isinstance(message, Message) and (message.text or is_notice(message)):
        return ()
    if rich := _rich(message):
        found = rich_message.media(rich)
        return tuple(_file(kind.removesuffix("_note"), file) for kind, file in found)
    fields = message.to_dict()
    fields.setdefault("photo", fields.get("live_photo", {}).get("photo"))
    if kind := next((kind for kind in _FILES if fields.get(kind)), None):
        return (_file(kind, fields[kind]),)
    if _described(message):
        return ()
    unknown = (key for key, value in message.api_kwargs.items() if isinstance(value, dict))
    names = [kind for kind in (*_UNREADABLE, *unknown) if fields.get(kind)]
    if names:
        return (Attachment("", str(names[0]).replace("_", " "), ""),)
    # The text of a message in another chat is never given.
    return () if isinstance(message, ExternalReplyInfo) else NOTHING_READABLE


def is_notice(message: Message) -> bool:
    """Whether someone joined, or pinned a message, or the like."""
    return any(getattr(message, kind, None) for kind in _NOTICES) or any(
        kind in message.api_kwargs for kind in _NEWER_NOTICES
    )


def _rich(message: Message | ExternalReplyInfo) -> Any:
    return message.to_dict().get("rich_message")


def _file(kind: str, file: Any) -> Attachment:
    file = file[-1] if kind == "photo" else file  # The largest of its sizes.
    usual_name, usual_type = _FILES[kind]
    name, media_type = file.get("file_name") or usual_name, file.get("mime_type") or usual_type
    return Attachment(file["file_id"], name, media_type, file.get("file_size") or 0)

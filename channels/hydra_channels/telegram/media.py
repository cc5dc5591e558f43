"""Telegram's many kinds of media, as Attachments."""

import re

from telegram import ExternalReplyInfo, Message

from hydra_channels.protocol import Attachment

# With the name and type to assume. An animation is also a document, so it has to come before.
_FILES = (
    ("voice", "voice.ogg", "audio/ogg"),
    ("audio", "audio.mp3", "audio/mpeg"),
    ("video", "video.mp4", "video/mp4"),
    ("video_note", "video-note.mp4", "video/mp4"),
    ("animation", "animation.mp4", "video/mp4"),
    ("document", "document", "application/octet-stream"),
)


def attached(message: Message) -> tuple[Attachment, ...]:
    if files := _files(message):
        return files
    if other := message.effective_attachment or message.checklist:  # A sticker, a poll, a place.
        kind = re.sub("(?<=.)(?=[A-Z])", " ", type(other).__name__).lower()
        return (Attachment("", kind, ""),)
    return ()


def pointed_at(original: Message | ExternalReplyInfo | None) -> tuple[Attachment, ...]:
    """Only what can be read, so that a reply to a sticker is not refused because of it."""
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

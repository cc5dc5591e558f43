"""Telling what a file is. Platforms mostly guess its type from its name."""

import codecs
import re

from hydra_channels.protocol import Attachment

# With the ending by which a transcription server knows the format. Other audio/ types are guesses
# such as audio/x-mod for go.mod.
_AUDIO = {
    "ogg": ("ogg", "opus", "vorbis+ogg", "opus+ogg"),
    "mp3": ("mpeg", "mp3", "mpeg3"),
    "m4a": ("mp4", "m4a"),
    "wav": ("wav", "wave", "vnd.wave"),
    "webm": ("webm",),
    "flac": ("flac",),
    "aac": ("aac",),
    "amr": ("amr",),
}
_IMAGES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_HEIF_OR_AVIF = rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1|avi[fs])"
_OTHER_IMAGES = re.compile(_HEIF_OR_AVIF + rb"|BM.{12}[\x0c-\x7c]\0\0\0|II\*\0|MM\0\*", re.DOTALL)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # It starts like the one for UTF-16.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BYTES_PER_STRAY_NUL = 100
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19]")  # Not the bell, backspace or escape of a terminal.
_TYPESCRIPT = (".ts", ".mts")  # Also the endings of a kind of video.


def claimed_type(attachment: Attachment) -> str:
    return attachment.media_type.partition(";")[0].strip().lower() or "application/octet-stream"


def audio_format(attachment: Attachment) -> str | None:
    family, _, kind = claimed_type(attachment).partition("/")
    formats = (ending for ending, kinds in _AUDIO.items() if kind.removeprefix("x-") in kinds)
    return next(formats, None) if family == "audio" else None


def is_video(attachment: Attachment) -> bool:
    is_source = attachment.name.lower().endswith(_TYPESCRIPT)
    return claimed_type(attachment).startswith("video/") and not is_source


def image_type(data: bytes) -> str | None:
    """A picture's type by its content: a model refuses a request over one mislabelled picture."""
    return next((name for name, start in _IMAGES.items() if re.match(start, data)), None)


def needs_converting(data: bytes) -> bool:
    """Whether it is a picture of a kind that models do not take: HEIC, AVIF, BMP or TIFF."""
    return bool(_OTHER_IMAGES.match(data))


def without_stray_nuls(data: bytes) -> bytes:
    """A text with a space for each run of NULs, as a crash or a rotation leaves them in a log.

    Anything else is unchanged: UTF-16, an archive, or a format with other control bytes.
    """
    if b"\0" not in data or data[257:262] == b"ustar":
        return data
    allowed = 3 + len(data) // _BYTES_PER_STRAY_NUL
    mended, runs = re.subn(rb"\0+", b" ", data, count=allowed + 1)
    is_sparse = runs <= allowed and len(mended) > 10 * runs
    return mended if is_sparse and b"\n" in mended and not _CONTROL.search(mended) else data


def text_in(data: bytes) -> str | None:
    """The content of a Unicode text file. None for all that takes a library to read."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    try:
        text = data.decode(marked) if marked else without_stray_nuls(data).decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text or text.startswith(("%PDF-", "{\\rtf")) else text

"""Files, to and from Telegram."""

import asyncio
import logging
from pathlib import Path
from typing import Any

from telegram import Bot, Message
from telegram.error import BadRequest

from hydra_channels.downloads import download
from hydra_channels.protocol import File, Refused

log = logging.getLogger(__name__)

_PHOTO_BYTES = 10 * 2**20


async def send(bot: Bot, file: File, options: dict[str, Any]) -> Message:
    if file.is_picture and len(file.data) <= _PHOTO_BYTES:
        try:
            return await bot.send_photo(photo=file.data, filename=file.name, **options)
        except BadRequest as refusal:  # Too tall, for one, or photos are not allowed here.
            log.info("Telegram refused a photo (%s); sending it as a file", refusal.message)
    return await bot.send_document(document=file.data, filename=file.name, **options)


async def fetch(bot: Bot, file_id: str, most_bytes: int, *, self_hosted: bool) -> bytes:
    """Download a file of up to `most_bytes`.

    The library's own download holds whatever it is sent, of any size.
    """
    too_big = Refused(f"it is over {most_bytes // 2**20} MB")
    try:
        location = (await bot.get_file(file_id)).file_path or ""
    except BadRequest as refusal:
        if "too big" in refusal.message.lower():
            raise too_big from None
        raise
    if location.startswith(bot.base_file_url):
        return await download(location, most_bytes)
    # A server that runs with --local names a file on this machine.
    if not (self_hosted and Path(location).is_absolute()):
        raise Refused("Telegram gave no address for it")
    data = await asyncio.to_thread(_read, Path(location), most_bytes + 1)
    if len(data) > most_bytes:
        raise too_big
    return data


def _read(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise Refused(f"the Bot API server's copy cannot be read: {error.strerror}") from None

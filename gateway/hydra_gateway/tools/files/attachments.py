"""Fetching what a sender attached. Only a running turn does, so a stranger's files never load."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Attachment, Channel, ChannelError, Unavailable
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import channel_of
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.tools.files import kinds, pictures
from hydra_gateway.tools.files.folder import AttachmentFolder, Bounds, safe_name
from hydra_gateway.tools.files.voice import Voice

_TRIES = 4
_BOUNDS = Bounds()
_INSTEAD = "Please send text, a picture or a document."


@dataclass(frozen=True)
class SavedFile:
    name: str
    media_type: str
    path: Path
    is_image: bool
    """Its content is of a type that models take: JPEG, PNG, GIF or WebP."""
    text: str | None
    """All of it, if it is a text file."""
    original: Path | None = None
    """The file as it came, if `path` is a picture converted from it."""


@dataclass(frozen=True)
class Received:
    heard: str = ""
    """The transcript of any audio, which is not among the files."""
    files: tuple[SavedFile, ...] = ()


class Attachments:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        settings: Settings,
        redactor: Redactor,
        timing: Timing,
        *,
        bounds: Bounds = _BOUNDS,
    ) -> None:
        self._channels, self._redactor = channels, redactor
        self._timing, self._bounds = timing, bounds
        self._shelf = AttachmentFolder(settings.home / "attachments", bounds, timing)
        self._voice = Voice(settings, redactor, timing)

    async def receive(self, turn: Turn) -> Received:
        """Fetch a turn's attachments.

        One that cannot be taken ends the turn, and is not skipped.
        """
        if not turn.attachments:
            return Received()
        # Each item of an album that answers a picture brings that picture along.
        attachments = list(dict.fromkeys(turn.attachments))
        if not (channel := self._channels.get(channel_of(turn.sender))):
            raise TurnError("The app that this came from is not connected. Send it again here.")
        self._check(attachments, channel.limits.download_bytes)
        try:
            return await self._take(turn, attachments, channel)
        except OSError as error:
            raise TurnError(f"That could not be saved ({error.strerror}). Try later.") from None

    def expire(self) -> None:
        self._shelf.expire()

    def discard(self, turn_ids: Sequence[int]) -> None:
        for turn_id in turn_ids:
            self._shelf.discard(turn_id)

    async def close(self) -> None:
        await self._voice.close()

    def _check(self, attachments: Sequence[Attachment], most_bytes: int) -> None:
        for each in attachments:
            if not each.reference:
                raise TurnError(f"I cannot read {_named(each)}. {_INSTEAD}")
            if each.size > most_bytes:
                raise TurnError(
                    f"{_named(each)} is over the limit of {most_bytes // 2**20} MB. "
                    "Send something smaller."
                )
            if kinds.is_video(each):
                raise TurnError(f"I cannot watch video ({_named(each)}). {_INSTEAD}")
            if kinds.audio_format(each):
                self._voice.check()
        if len(attachments) > (most := self._bounds.turn_files):
            raise TurnError(f"That is over the limit of {most} files. Send fewer at once.")
        self._check_total(sum(each.size for each in attachments))

    def _check_total(self, size: int) -> None:
        if size > (most := self._bounds.turn_bytes):
            raise TurnError(
                f"Together those are over the limit of {most // 2**20} MB. Send fewer at once."
            )

    async def _take(
        self, turn: Turn, attachments: Sequence[Attachment], channel: Channel
    ) -> Received:
        heard, files, total = [], [], 0
        for each in attachments:
            path = self._shelf.path(turn, each)
            kept = await asyncio.to_thread(self._shelf.get, path)
            data = await self._fetch(channel, each) if kept is None else kept
            self._check_total(total := total + len(data))
            if kept is None:
                await asyncio.to_thread(self._shelf.put, path, data)
            if audio_format := kinds.audio_format(each):
                heard.append(await self._transcribe(path, audio_format))
            else:
                files.append(await asyncio.to_thread(self._describe, each, path, data))
        return Received("\n\n".join(heard), tuple(files))

    async def _fetch(self, channel: Channel, attachment: Attachment) -> bytes:
        failures = 0
        while True:
            try:
                return await channel.download(attachment)
            except ChannelError as error:
                failures += 1
                if failures == _TRIES or not isinstance(error, Unavailable):
                    passing = isinstance(error, Unavailable)
                    raise TurnError(
                        f"{_named(attachment)} could not be downloaded "
                        f"({escape(self._redactor.clean(str(error)))}). "
                        + ("Please send it again." if passing else "Please send it another way.")
                    ) from None
                await asyncio.sleep(self._timing.backoff(failures))

    async def _transcribe(self, audio: Path, audio_format: str) -> str:
        path = audio.with_name(f"heard-{audio.name}.txt")
        if (words := await asyncio.to_thread(self._shelf.get, path)) is None:
            words = (await self._voice.transcribe(audio, audio_format)).encode(errors="replace")
            await asyncio.to_thread(self._shelf.put, path, words)
        return words.decode()

    def _describe(self, attachment: Attachment, path: Path, data: bytes) -> SavedFile:
        name = safe_name(attachment.name)
        if kinds.needs_converting(data):
            with suppress(pictures.BadPicture):  # Then it is a file like any other.
                jpeg = self._converted(path, data)
                return SavedFile(name, pictures.MEDIA_TYPE, jpeg, True, None, original=path)
        image_type = kinds.image_type(data)
        text = None if image_type else kinds.text_in(data)
        media_type = image_type or kinds.claimed_type(attachment)
        if text is not None and not media_type.startswith("text/"):
            media_type = "text/plain"
        return SavedFile(
            name, media_type, path, bool(image_type), text and self._redactor.clean(text)
        )

    def _converted(self, original: Path, data: bytes) -> Path:
        path = original.with_name(f"{original.name}.jpg")
        if not path.exists():
            self._shelf.put(path, pictures.prepared(data))
        return path


def _named(attachment: Attachment) -> str:
    return code(shorten(attachment.name, 60) or "file")

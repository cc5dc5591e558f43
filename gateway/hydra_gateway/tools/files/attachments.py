"""Fetching what a sender attached. Only a running turn does, so a stranger's files never load."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Attachment, Channel, ChannelError, Thread, Unavailable
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.folders import remove_attached_copies
from hydra_gateway.base.identity import channel_of, local_id
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.tools.files import kinds, pictures
from hydra_gateway.tools.files.folder import AttachmentFolder, Bounds, safe_name
from hydra_gateway.tools.files.programs import output_of
from hydra_gateway.tools.files.voice import Voice

_TRIES = 4
_EXTRACT_SECONDS = 60
T = TypeVar("T")
_BOUNDS = Bounds()
_INSTEAD = "Please send text, a picture or a document."


@frozen
class SavedFile:
    name: str
    media_type: str
    path: Path
    is_image: bool
    """Its content is of a type that models take: JPEG, PNG, GIF or WebP."""
    text: str | None
    """All of it, if it is a text file or a document."""
    original: Path | None = None
    """The file as it came, if `path` is a JPEG or UTF-8 text made from it."""
    problem: str = ""
    """Why a document gave no text, as a clause that follows its name."""


@frozen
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
        self._timing, self._bounds, self._home = timing, bounds, settings.home
        self._shelf = AttachmentFolder(settings.home / "attachments", bounds, timing)
        self._voice = Voice(settings, redactor, timing)
        self._one_document_at_a_time = asyncio.Lock()

    async def receive(self, turn: Turn) -> Received:
        """Fetch a turn's attachments.

        One that cannot be taken ends the turn, and is not skipped.
        """
        if not turn.attachments:
            return Received()
        # Each item of an album that answers a picture brings that picture along.
        attachments = list(dict.fromkeys(turn.attachments))
        channel = self._channel(turn)
        self._check(attachments, channel.limits.download_bytes)
        try:
            return await self._take(turn, attachments, channel)
        except OSError as error:
            raise TurnError(f"That could not be saved ({error.strerror}). Try later.") from None

    async def keep_picture(self, turn: Turn, name: str, data: bytes) -> None:
        """Store one that came from elsewhere than a channel, for `kept_pictures`."""
        path = self._shelf.path(turn, Attachment(name, name, ""))
        await asyncio.to_thread(self._shelf.put, path, data)

    async def kept_pictures(self, turn: Turn) -> tuple[SavedFile, ...]:
        """Those that the turn names, and that are pictures indeed."""
        files = []
        for each in (Attachment(name, name, "") for name in turn.details.pictures):
            if data := await asyncio.to_thread(
                self._shelf.get, path := self._shelf.path(turn, each)
            ):
                files.append(await asyncio.to_thread(self._describe, each, path, data))
        return tuple(each for each in files if each.is_image)

    async def thread(self, turn: Turn) -> Thread:
        """What was said before the turn in its thread. Raises ChannelError."""
        thread, channel = turn.details.thread or "", self._channel(turn)
        before = local_id(turn.details.messages[0])
        return await self._with_retries(lambda: channel.read_thread(thread, before))

    def expire(self) -> None:
        self._shelf.expire()

    def discard(self, turn_ids: Sequence[int]) -> None:
        for turn_id in turn_ids:
            self._shelf.discard(turn_id)
            remove_attached_copies(self._home, turn_id)

    async def close(self) -> None:
        await self._voice.close()

    def _channel(self, turn: Turn) -> Channel:
        if not (channel := self._channels.get(channel_of(turn.sender))):
            raise TurnError("The app that this came from is not connected. Send it again here.")
        return channel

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
                file = await asyncio.to_thread(self._describe, each, path, data)
                is_read = file.is_image or file.text is not None
                files.append(file if is_read else await self._with_extracted_text(file))
        return Received("\n\n".join(heard), tuple(files))

    async def _fetch(self, channel: Channel, attachment: Attachment) -> bytes:
        try:
            return await self._with_retries(lambda: channel.download(attachment))
        except ChannelError as error:
            passing = isinstance(error, Unavailable)
            raise TurnError(
                f"{_named(attachment)} could not be downloaded "
                f"({escape(self._redactor.clean(str(error)))}). "
                + ("Please send it again." if passing else "Please send it another way.")
            ) from None

    async def _with_retries(self, call: Callable[[], Awaitable[T]]) -> T:
        for failures in range(1, _TRIES):
            with suppress(Unavailable):
                return await call()
            await asyncio.sleep(self._timing.backoff(failures))
        return await call()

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
        file = SavedFile(name, media_type, path, bool(image_type), None)
        if text and not data.endswith(text.encode()):
            return self._with_utf8_copy(file, text)
        return replace(file, text=text and self._redactor.clean(text))

    async def _with_extracted_text(self, file: SavedFile) -> SavedFile:
        """The file with the text of a document, or of an old encoding, if it holds any."""
        if (kept := await asyncio.to_thread(self._shelf.get, _utf8_path(file))) is not None:
            found = {"text": kept.decode()}
        else:
            arguments = (str(file.path), str(_EXTRACT_SECONDS))
            try:
                async with self._one_document_at_a_time:
                    found = json.loads(await output_of("extract_text", *arguments, environment={}))
            except ValueError:
                found = {"problem": "takes too much time or memory to read"}
        if "text" not in found:
            return replace(file, problem=found.get("problem", ""))
        return await asyncio.to_thread(self._with_utf8_copy, file, well_formed(found["text"]))

    def _with_utf8_copy(self, file: SavedFile, text: str) -> SavedFile:
        """An agent's tools read nothing else as text."""
        if not (path := _utf8_path(file)).exists():
            self._shelf.put(path, text.encode())
        return replace(file, path=path, text=self._redactor.clean(text), original=file.path)

    def _converted(self, original: Path, data: bytes) -> Path:
        path = original.with_name(f"{original.name}.jpg")
        if not path.exists():
            self._shelf.put(path, pictures.prepared(data))
        return path


def _utf8_path(file: SavedFile) -> Path:
    return file.path.with_name(f"{file.path.name}.txt")


def _named(attachment: Attachment) -> str:
    return code(shorten(attachment.name, 60) or "file")

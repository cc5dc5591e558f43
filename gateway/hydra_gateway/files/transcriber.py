"""What a way of transcribing has to provide."""

from pathlib import Path
from typing import Protocol


class NotTranscribed(Exception):
    """The text is the reason, as a plain clause."""


class Transcriber(Protocol):
    async def transcribe(self, audio: Path, audio_format: str) -> str:
        """Ends within a deadline. `audio_format` is a file name's ending, such as ogg."""

    async def close(self) -> None: ...

"""Speech to text, by whichever means the settings give."""

from importlib.util import find_spec
from pathlib import Path

from hydra_channels.quoting import escape, shorten
from hydra_gateway.files.local_voice import LocalVoice
from hydra_gateway.files.remote_voice import RemoteVoice
from hydra_gateway.files.transcriber import NotTranscribed, Transcriber
from hydra_gateway.redaction import Redactor
from hydra_gateway.settings import Part, Settings
from hydra_gateway.timing import Timing
from hydra_gateway.turns.runner import TurnError


class Voice:
    def __init__(self, settings: Settings, redactor: Redactor, timing: Timing) -> None:
        self._settings, self._redactor = settings, redactor
        self._transcriber: Transcriber = (
            RemoteVoice(settings, timing) if settings.voice_url else LocalVoice(settings)
        )

    def check(self) -> None:
        """Refuses before anything is downloaded in vain."""
        if obstacle := obstacle_to_voice(self._settings):
            raise TurnError(f"Voice is not available here. {escape(obstacle)} Please send text.")

    async def transcribe(self, audio: Path, audio_format: str) -> str:
        clean = self._redactor.clean
        try:
            words = await self._transcriber.transcribe(audio, audio_format)
        except NotTranscribed as failure:
            reason = escape(shorten(clean(str(failure)), 300).rstrip("."))
            raise TurnError(f"That could not be transcribed: {reason}. Please send text.") from None
        if not any(map(str.isalnum, words)):
            raise TurnError("I heard no words in that. Record it again, or send text.")
        return clean(words.strip())

    async def close(self) -> None:
        await self._transcriber.close()


def obstacle_to_voice(settings: Settings) -> str | None:
    if problem := settings.problem_with(Part.VOICE):
        return problem
    if settings.voice_url:
        return None
    if not settings.voice_model:
        return "An owner can turn it on with HYDRA_VOICE_MODEL or HYDRA_VOICE_BASE_URL."
    if not find_spec("faster_whisper"):
        return "HYDRA_VOICE_MODEL needs the extra hydra-gateway[voice], which is not installed."
    return None

"""Speech to text, by whichever means the settings give."""

import asyncio
import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import httpx

from hydra_channels.escapes import escape, shorten
from hydra_channels.http_pool import PlainClient
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.tools.files.programs import output_of

LONGEST_SECONDS = 10 * MINUTE
_DEADLINE = 20 * MINUTE  # The first use of a named model also downloads it.
_PASSED_ON = ("HOME", "PATH", "LANG", "TMPDIR", "XDG_CACHE_HOME", "REQUESTS_CA_BUNDLE")
_TO_CONNECT = httpx.Timeout(None, connect=10)
_TRIES = 3
DEFAULT_MODEL = "gpt-transcribe"
_OTHER_SERVERS_MODEL = "whisper-1"  # OpenAI is retiring it, but many servers know no other name.
_HINTS = {
    401: "; check HYDRA_VOICE_API_KEY",
    403: "; check HYDRA_VOICE_API_KEY",
    404: "; check HYDRA_VOICE_BASE_URL and HYDRA_VOICE_MODEL",
}


class NotTranscribed(Exception):
    """Transcription failed. The text is the reason, as a plain clause."""


class Transcriber(Protocol):
    async def transcribe(self, audio: Path, audio_format: str) -> str:
        """Transcribe within a deadline. `audio_format` is a file name's ending, such as ogg."""

    async def close(self) -> None: ...


class LocalVoice:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.voice_model
        self._environment = {
            name: value
            for name, value in settings.variables.items()
            if name in _PASSED_ON
            or name.startswith(("HF_", "SSL_CERT_"))
            or name.upper().endswith("_PROXY")
        }
        self._one_at_a_time = asyncio.Lock()

    async def transcribe(self, audio: Path, audio_format: str) -> str:
        arguments = (self._model, str(audio), str(LONGEST_SECONDS))
        try:
            async with self._one_at_a_time, asyncio.timeout(_DEADLINE):
                printed = await output_of("whisper", *arguments, environment=self._environment)
                answer = json.loads(printed)
        except TimeoutError:
            raise NotTranscribed(f"it took over {duration(_DEADLINE)}") from None
        except (OSError, ValueError):
            raise NotTranscribed("the voice model crashed, perhaps for lack of memory") from None
        if "error" in answer:
            raise NotTranscribed(answer["error"])
        return str(answer["text"])

    async def close(self) -> None:
        """Does nothing: each process ends with the turn that started it."""


class _TransientFailure(NotTranscribed):
    """A failure that trying again may cure."""


class _UnknownModel(NotTranscribed):
    """The server does not have the default model."""


class RemoteVoice:
    def __init__(self, settings: Settings, timing: Timing) -> None:
        self._url = f"{settings.voice_url}/audio/transcriptions"
        self._model, self._timing = settings.voice_model, timing
        key = settings.voice_key
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def transcribe(self, audio: Path, audio_format: str) -> str:
        upload = (f"speech.{audio_format}", await asyncio.to_thread(audio.read_bytes))
        if self._model:
            return await self._with_retries(upload, self._model)
        try:
            return await self._with_retries(upload, DEFAULT_MODEL)
        except _UnknownModel:
            words = await self._with_retries(upload, _OTHER_SERVERS_MODEL)
        self._model = _OTHER_SERVERS_MODEL
        return words

    async def _with_retries(self, upload: tuple[str, bytes], model: str) -> str:
        for failures in range(1, _TRIES):
            try:
                return await self._ask(upload, model)
            except _TransientFailure:
                await asyncio.sleep(self._timing.backoff(failures))
        return await self._ask(upload, model)

    async def close(self) -> None:
        """Each call has a connection of its own."""

    async def _ask(self, upload: tuple[str, bytes], model: str) -> str:
        form, seconds = ({"model": model, "response_format": "json"}, self._timing.model_silence)
        try:
            async with asyncio.timeout(seconds), PlainClient(_TO_CONNECT) as client:
                response = await client.post(
                    self._url, headers=self._headers, data=form, files={"file": upload}
                )
        except TimeoutError:
            raise NotTranscribed(f"the server was silent for {duration(seconds)}") from None
        except httpx.HTTPError as error:
            raise _TransientFailure(
                f"the server cannot be reached ({type(error).__name__})"
            ) from None
        try:
            body = response.json()
        except ValueError:
            body = None
        if not response.is_success:
            status = response.status_code
            reason = _reason(body) or response.reason_phrase
            failure = _TransientFailure if status == 429 or status >= 500 else NotTranscribed
            if status in (404, 422) or (
                status != 429 and re.search(f"(?i)model|{DEFAULT_MODEL}", reason)
            ):
                failure = _UnknownModel if model == DEFAULT_MODEL and not self._model else failure
            raise failure(f"the server said {status} ({reason}){_HINTS.get(status, '')}")
        if not isinstance(body, dict) or not isinstance(body.get("text"), str):
            raise NotTranscribed("the server's answer makes no sense; check HYDRA_VOICE_BASE_URL")
        return str(body["text"])


def _reason(body: object) -> str:
    while isinstance(body, dict):
        body = body.get("error") or body.get("message") or body.get("detail")
    return str(body or "")


class Voice:
    def __init__(self, settings: Settings, redactor: Redactor, timing: Timing) -> None:
        self._settings, self._redactor = settings, redactor
        self._transcriber: Transcriber = (
            RemoteVoice(settings, timing) if settings.voice_url else LocalVoice(settings)
        )

    def check(self) -> None:
        """Raise if speech cannot be transcribed, before anything is downloaded in vain."""
        if obstacle := voice_problem(self._settings):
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


def voice_problem(settings: Settings) -> str | None:
    if problem := settings.problem_with(Part.VOICE):
        return problem
    if settings.voice_url:
        return None
    if not settings.voice_model:
        return "An owner can turn it on with HYDRA_VOICE_MODEL or HYDRA_VOICE_BASE_URL."
    if not find_spec("faster_whisper"):
        return "HYDRA_VOICE_MODEL needs the extra hydra-gateway[voice], which is not installed."
    return None

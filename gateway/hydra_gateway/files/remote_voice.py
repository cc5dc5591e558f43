"""Any server that speaks OpenAI's audio transcriptions."""

import asyncio
from pathlib import Path

import httpx

from hydra_channels.tls import tls_context
from hydra_gateway.files.transcriber import NotTranscribed
from hydra_gateway.settings import Settings
from hydra_gateway.timing import Timing, duration

_TRIES = 3
_USUAL_MODEL = "whisper-1"
_HINTS = {
    401: "; check HYDRA_VOICE_API_KEY",
    403: "; check HYDRA_VOICE_API_KEY",
    404: "; check HYDRA_VOICE_BASE_URL and HYDRA_VOICE_MODEL",
}


class _Passing(NotTranscribed):
    """Trying again may help."""


class RemoteVoice:
    def __init__(self, settings: Settings, timing: Timing) -> None:
        self._url = f"{settings.voice_url}/audio/transcriptions"
        self._model, self._timing = settings.voice_model or _USUAL_MODEL, timing
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {settings.voice_key}"} if settings.voice_key else {},
            timeout=httpx.Timeout(None, connect=10),
            verify=tls_context(),
        )

    async def transcribe(self, audio: Path, audio_format: str) -> str:
        upload = (f"speech.{audio_format}", await asyncio.to_thread(audio.read_bytes))
        for failures in range(1, _TRIES):
            try:
                return await self._ask(upload)
            except _Passing:
                await asyncio.sleep(self._timing.backoff(failures))
        return await self._ask(upload)

    async def close(self) -> None:
        await self._client.aclose()

    async def _ask(self, upload: tuple[str, bytes]) -> str:
        form, seconds = (
            {"model": self._model, "response_format": "json"},
            self._timing.model_silence,
        )
        try:
            async with asyncio.timeout(seconds):
                response = await self._client.post(self._url, data=form, files={"file": upload})
        except TimeoutError:
            raise NotTranscribed(f"the server was silent for {duration(seconds)}") from None
        except httpx.HTTPError as error:
            raise _Passing(f"the server cannot be reached ({type(error).__name__})") from None
        try:
            body = response.json()
        except ValueError:
            body = None
        if not response.is_success:
            status = response.status_code
            reason = _reason(body) or response.reason_phrase
            failure = _Passing if status == 429 or status >= 500 else NotTranscribed
            raise failure(f"the server said {status} ({reason}){_HINTS.get(status, '')}")
        if not isinstance(body, dict) or not isinstance(body.get("text"), str):
            raise NotTranscribed("the server's answer makes no sense; check HYDRA_VOICE_BASE_URL")
        return str(body["text"])


def _reason(body: object) -> str:
    while isinstance(body, dict):
        body = body.get("error") or body.get("message") or body.get("detail")
    return str(body or "")

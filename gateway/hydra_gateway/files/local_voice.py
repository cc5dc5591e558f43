"""Transcribing on this machine.

Each note gets a process: unlike a thread it can be stopped, and it gives the model's memory back.
"""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from hydra_gateway.files.transcriber import NotTranscribed
from hydra_gateway.settings import Settings
from hydra_gateway.timing import MINUTE, duration

LONGEST_SECONDS = 10 * MINUTE
_DEADLINE = 20 * MINUTE  # The first use of a named model also downloads it.
_PROGRAM = (sys.executable, "-P", "-m", "hydra_gateway.files.whisper")
_PASSED_ON = ("HOME", "PATH", "LANG", "TMPDIR", "XDG_CACHE_HOME", "REQUESTS_CA_BUNDLE")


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
        try:
            async with self._one_at_a_time, asyncio.timeout(_DEADLINE):
                answer = json.loads(await self._run(self._model, str(audio), str(LONGEST_SECONDS)))
        except TimeoutError:
            raise NotTranscribed(f"it took over {duration(_DEADLINE)}") from None
        except (OSError, ValueError):
            raise NotTranscribed("the voice model crashed, perhaps for lack of memory") from None
        if "error" in answer:
            raise NotTranscribed(answer["error"])
        return str(answer["text"])

    async def close(self) -> None:
        """A process ends with the turn that started it, so nothing is left."""

    async def _run(self, *arguments: str) -> bytes:
        child = await asyncio.create_subprocess_exec(
            *_PROGRAM, *arguments, env=self._environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        assert child.stdin
        assert child.stdout
        try:
            return await child.stdout.read()
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            child.stdin.close()
            await child.wait()

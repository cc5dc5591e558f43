"""A loopback stand-in for OpenAI's audio transcriptions. It hears a file's bytes as its words."""

import asyncio

from aiohttp import web

from tests.rig.loopback import LoopbackServer

_ENDINGS = (".flac", ".m4a", ".mp3", ".mp4", ".mpeg", ".mpga", ".oga", ".ogg", ".wav", ".webm")


class Transcription(LoopbackServer):
    key = "loopback-voice-key"

    def __init__(self):
        super().__init__()
        self.models = []  # One for each request.
        self.answers = []  # Responses to give first. None is no answer at all.
        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)

    @property
    def env(self):
        return {"HYDRA_VOICE_BASE_URL": f"{self.url}/v1", "HYDRA_VOICE_API_KEY": self.key}

    async def _transcribe(self, request):
        form = await request.post()
        self.models.append(form["model"])
        with form["file"].file as file:
            audio = file.read()
        if self.answers:
            if (answer := self.answers.pop(0)) is None:
                await asyncio.Event().wait()
            return answer
        if (given := request.headers.get("Authorization")) != f"Bearer {self.key}":
            return _error(401, f"Incorrect API key provided: {given}")
        if not form["file"].filename.endswith(_ENDINGS):
            return _error(400, "Invalid file format.")
        return web.json_response({"text": audio.decode(errors="replace")})


def _error(status, message):
    return web.json_response({"error": {"message": message}}, status=status)

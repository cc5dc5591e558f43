"""The chat and voice servers. Only a real request proves a key, a model and a quota together."""

import wave
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra_gateway.app.doctor.findings import (
    BAD_SETTING,
    Check,
    Finding,
    Status,
    fault,
    note,
    off,
    ok,
)
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.chat.claude import Claude
from hydra_gateway.features.chat.openai import OpenAICompatible
from hydra_gateway.features.chat.provider import ChatError, Remedy
from hydra_gateway.tools.files.voice import NotTranscribed, RemoteVoice, voice_problem

_SERVERS = {
    "openai": (Part.CHAT, "HYDRA_CHAT_BASE_URL", "HYDRA_CHAT_MODEL"),
    "claude": (Part.CLAUDE, "ANTHROPIC_API_KEY", "HYDRA_CLAUDE_MODEL"),
}
_SAMPLE_RATE = 16_000


def chat_servers(settings: Settings) -> list[str]:
    """The chat servers that a turn can reach.

    Another key may be in the environment for some other program.
    """
    if settings.chat_providers:
        return [name for name in settings.chat_providers if name in _SERVERS]
    return [name for name, (_, needed, _) in _SERVERS.items() if needed in settings.variables][:1]


async def check_chat(settings: Settings, timing: Timing) -> Check:
    if "HYDRA_CHAT_PROVIDERS" in (settings.problem_with(Part.MODELS) or ""):
        yield BAD_SETTING
        return
    if not (names := chat_servers(settings)):
        yield off("No chat server is in use, so Copilot or the coding agent answers chat.")
    elif settings.claude_key and "claude" not in names:
        yield off("ANTHROPIC_API_KEY is not used, since HYDRA_CHAT_PROVIDERS does not list claude.")
    for name in names:
        part, needed, chosen_by = _SERVERS[name]
        if settings.problem_with(part):
            yield BAD_SETTING
        elif needed not in settings.variables:
            yield fault(
                f"HYDRA_CHAT_PROVIDERS lists {name}. Set {needed}, or take it off the list."
            )
        else:
            yield (chat := await _ask(name, "", chosen_by, settings, timing))
            if settings.vision_model and chat.status is Status.OK and _sees_with(name, settings):
                yield await _ask(
                    name, settings.vision_model, "HYDRA_VISION_MODEL", settings, timing
                )


def _sees_with(name: str, settings: Settings) -> bool:
    listed = settings.chat_providers
    return name == listed[0] if listed else not settings.use_copilot


async def _ask(
    name: str, model: str, chosen_by: str, settings: Settings, timing: Timing
) -> Finding:
    server: Claude | OpenAICompatible
    if name == "claude":
        server = Claude(
            settings.claude_url,
            settings.claude_key,
            model or settings.claude_model,
            timing,
            settings.claude_workspace,
        )
    else:
        server = OpenAICompatible(
            settings.chat_url, settings.chat_key, model or settings.chat_model, timing
        )
    try:
        await server.check()
    except ChatError as error:
        advice = f"Check {chosen_by}, and the account behind it."
        if error.remedy is Remedy.WAIT:
            address = "ANTHROPIC_BASE_URL" if name == "claude" else "HYDRA_CHAT_BASE_URL"
            advice = f"Check the network, and that the server at {address} is up."
        return fault(f"The trial of {server.name} failed. {error} {error.advice or advice}")
    finally:
        await server.close()
    return ok(f"The model {server.name} answers, through the provider {name}.")


async def check_voice(settings: Settings, timing: Timing) -> Check:
    model = settings.voice_model
    if settings.problem_with(Part.VOICE):
        yield BAD_SETTING
    elif obstacle := voice_problem(settings):
        yield fault(obstacle) if model else off(obstacle)
    elif settings.voice_url:
        yield await _transcribe_silence(RemoteVoice(settings, timing))
    elif not model.startswith(("/", "~", ".")):
        yield note(f"The model {model} was not tried, since its first use downloads it.")
    elif (Path(model).expanduser() / "model.bin").is_file():
        yield ok("HYDRA_VOICE_MODEL names a folder with a model in it.")
    else:
        yield fault("HYDRA_VOICE_MODEL should name the folder that holds a converted model.bin.")


async def _transcribe_silence(voice: RemoteVoice) -> Finding:
    with TemporaryDirectory(prefix="hydra-") as folder:
        with wave.open(f"{folder}/silence.wav", "wb") as audio:
            audio.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
            audio.writeframes(bytes(_SAMPLE_RATE))
        try:
            await voice.transcribe(Path(folder, "silence.wav"), "wav")
        except NotTranscribed as error:
            return fault(f"The trial of HYDRA_VOICE_BASE_URL failed: {error}.")
        finally:
            await voice.close()
    return ok("The transcription server answers.")

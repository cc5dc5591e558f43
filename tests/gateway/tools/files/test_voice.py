"""Voice notes, with a transcription server and with none."""

import sys
from dataclasses import replace

import pytest
from aiohttp import web

from hydra_gateway.base.errors import TurnError
from tests.support.receiver import Receiver
from tests.support.transcription import Transcription


@pytest.fixture
async def server():
    async with Transcription() as server:
        yield server


@pytest.fixture
async def hydra(tmp_path, telegram, server):
    async with Receiver(tmp_path, telegram) as receiver:
        receiver.env |= server.env
        yield receiver


async def test_audio_is_transcribed_once_and_in_order(hydra, server):
    hydra.env["HYDRA_VOICE_MODEL"] = "large"
    turn = hydra.turn(
        hydra.upload("note.opus", "audio/ogg; codecs=opus", b" fix the bug "),
        hydra.upload("a.log", "text/plain", b"log"),
        hydra.upload("memo", "audio/x-m4a", "and the café".encode()),
    )

    received = await hydra.files.receive(turn)
    await hydra.restart()

    assert received.heard == "fix the bug\n\nand the café"
    assert [file.name for file in received.files] == ["a.log"]
    assert await hydra.files.receive(turn) == received
    assert server.models == ["large", "large"]


async def test_a_server_that_lacks_the_default_model_is_asked_for_whisper(hydra, server):
    assert await hydra.hear(b"one") == "one"
    server.answers = [web.json_response({"error": "Invalid model name"}, status=400)]
    assert [await hydra.hear(b"two"), await hydra.hear(b"three")] == ["two", "three"]
    assert server.models == ["gpt-transcribe"] * 2 + ["whisper-1"] * 2


async def test_a_busy_server_is_asked_again(hydra, server):
    server.answers = [web.Response(status=429), web.Response(status=503)]

    assert await hydra.hear(b"hello") == "hello"


@pytest.mark.parametrize("audio", [b" ", b"..."])
async def test_silence_is_no_prompt(hydra, audio):
    with pytest.raises(TurnError, match=r"heard no words.*send text"):
        await hydra.hear(audio)


async def test_a_wrong_key_is_named_but_neither_shown_nor_tried_again(hydra, server):
    hydra.env["HYDRA_VOICE_API_KEY"] = "wrong*voice*key"

    with pytest.raises(TurnError, match=r"401.*secret.*API\\_KEY.*send text") as refusal:
        await hydra.hear(b"hello")

    assert "wrong" not in str(refusal.value)
    assert len(server.models) == 1


async def test_a_server_that_fails_ends_in_a_reason(hydra, server):
    hydra.timing = replace(hydra.timing, model_silence=1)
    server.answers = [web.Response(text="<html>"), None]

    for reason in ("makes no sense", "was silent"):
        with pytest.raises(TurnError, match=reason):
            await hydra.hear(b"hello")
    await server.unplug()
    with pytest.raises(TurnError, match="cannot be reached"):
        await hydra.hear(b"hello")


@pytest.mark.parametrize(
    ("url", "model", "reason"),
    [("", "", "turn it on"), ("nonsense", "base", "should be an address"), ("", "base", "extra")],
)
async def test_voice_that_is_not_set_up_says_why(hydra, telegram, monkeypatch, url, model, reason):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    hydra.env |= {"HYDRA_VOICE_BASE_URL": url, "HYDRA_VOICE_MODEL": model}

    with pytest.raises(TurnError, match=f"Voice is not available.*{reason}.*send text"):
        await hydra.hear(b"hello")

    assert telegram.calls == []

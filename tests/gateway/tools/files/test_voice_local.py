"""The real faster-whisper. Collected only when TEST_VOICE_MODEL names a converted model."""

import asyncio
import io
import os
import wave
from pathlib import Path

import pytest

from hydra_gateway.base.errors import TurnError
from tests.rig.loopback import until
from tests.support.receiver import Receiver
from tests.support.waits import live_children

MODEL = os.environ.get("TEST_VOICE_MODEL")
__test__ = bool(MODEL)

# espeak-ng saying "Please open the project and tell me what changed today", as Ogg Opus.
SPEECH = Path(__file__).parents[3] / "support" / "speech.ogg"


@pytest.fixture
async def hydra(tmp_path, telegram):
    async with Receiver(tmp_path, telegram) as receiver:
        receiver.env |= {"HYDRA_VOICE_MODEL": MODEL, "HF_HUB_OFFLINE": "1"}
        yield receiver


def silence(seconds):
    with wave.open(data := io.BytesIO(), "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(16000 * seconds))
    return data.getvalue()


async def test_speech_is_heard(hydra):
    heard = (await hydra.hear(SPEECH.read_bytes())).lower()

    assert sum(word in heard for word in ("please", "open", "project", "tell", "today")) >= 4


@pytest.mark.parametrize(
    ("seconds", "reason"), [(8, "heard no words"), (601, "over the limit of 10 minutes")]
)
async def test_silence_and_long_recordings_are_refused(hydra, seconds, reason):
    with pytest.raises(TurnError, match=reason):
        await hydra.hear(silence(seconds), "audio/wav")


async def test_a_playlist_cannot_have_another_file_read_out(hydra):
    turn = hydra.turn(hydra.upload("other.ogg", "application/ogg", SPEECH.read_bytes()))
    (other,) = (await hydra.files.receive(turn)).files
    playlist = f"ffconcat version 1.0\nfile {other.path.name}\n".encode()
    turn = hydra.turn(hydra.upload("a", "audio/ogg", playlist))
    other.path.parent.rename(hydra.folder / str(turn.id))

    with pytest.raises(TurnError, match="not audio"):
        await hydra.files.receive(turn)


@pytest.mark.parametrize(
    ("model", "reason"), [("~/gone", "does not exist"), ("enormous", "could not be loaded")]
)
async def test_a_wrong_model_is_named_as_the_cause(hydra, model, reason):
    hydra.env["HYDRA_VOICE_MODEL"] = model

    with pytest.raises(TurnError, match=f"MODEL.*{reason}"):
        await hydra.hear(SPEECH.read_bytes())


async def test_the_process_has_no_secrets_and_ends_with_its_turn(hydra):
    def running():
        return [each for each, line in live_children("cmdline") if "whisper" in " ".join(line)]

    turn = asyncio.create_task(hydra.hear(SPEECH.read_bytes()))
    assert await until(running, 20, 0.005)
    (child,) = running()
    assert "TELEGRAM_BOT_TOKEN" not in child.environ()

    turn.cancel()
    await asyncio.wait([turn])

    assert not child.is_running()

"""A program: `whisper MODEL AUDIO LONGEST_SECONDS` prints JSON with either `text` or `error`."""

import json
import os
import sys
import threading
from pathlib import Path

from hydra_gateway.tools.files.voice import NotTranscribed

# FFmpeg would also follow a playlist to other files and to addresses.
_FORMATS = {"format_whitelist": "ogg,mp3,mov,wav,matroska,flac,aac,amr"}


def _check_length(audio: str, longest: float) -> None:
    """Check the length by decoding: a header can lie, and a small file can be gigabytes."""
    import av  # type: ignore[import-not-found, unused-ignore]

    seconds = 0.0
    try:
        with av.open(audio, options=_FORMATS, metadata_errors="ignore") as container:
            for frame in container.decode(audio=0):
                if (seconds := seconds + frame.samples / frame.sample_rate) > longest:
                    raise NotTranscribed(f"it is over the limit of {longest / 60:.0f} minutes")
    except (av.FFmpegError, IndexError):
        raise NotTranscribed("it is damaged, or not audio") from None


def _transcribe(model: str, audio: str) -> str:
    from faster_whisper import (  # type: ignore[import-not-found, import-untyped, unused-ignore]
        WhisperModel,
    )

    if model.startswith(("/", "~", ".")) and not Path(model).expanduser().is_dir():
        raise NotTranscribed("HYDRA_VOICE_MODEL names a folder that does not exist")
    try:
        whisper = WhisperModel(str(Path(model).expanduser()), device="cpu", compute_type="int8")
    except Exception as error:
        raise NotTranscribed(f"HYDRA_VOICE_MODEL could not be loaded ({error})") from None
    # Without the filter, Whisper makes up words for silence.
    segments, _ = whisper.transcribe(audio, vad_filter=True, condition_on_previous_text=False)
    return "".join(segment.text for segment in segments)


def _end_with_parent() -> None:
    """Exit when standard input closes, which it does even if Hydra is killed."""
    os.read(0, 1)
    os._exit(1)


def main(model: str, audio: str, longest: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _check_length(audio, float(longest))
        answer = {"text": _transcribe(model, audio)}
    except Exception as error:
        answer = {"error": str(error) or type(error).__name__}
    print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

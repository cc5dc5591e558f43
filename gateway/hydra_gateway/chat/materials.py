"""A turn's attachments, as a chat model takes them."""

import asyncio
from collections.abc import Sequence

from hydra_channels.quoting import code
from hydra_gateway.chat.provider import Picture
from hydra_gateway.files import pictures
from hydra_gateway.files.receiving import SavedFile
from hydra_gateway.turns.runner import TurnError

LONGEST_FILES = 200_000


def quotation(quoted: str, files: Sequence[SavedFile]) -> str:
    """What was quoted already, followed by the text files."""
    texts = [quoted]
    for file in files:
        if file.text is not None:
            texts.append(f"The file {file.name}:\n{file.text}")
        elif not file.is_image and file.media_type.startswith("image/"):
            raise TurnError(
                f"I cannot open the picture {code(file.name)}: it is damaged, too large or of a "
                "rare kind. Send it as a photo, or as a JPEG or PNG."
            )
        elif not file.is_image:
            raise TurnError(f"{code(file.name)} is not text, so only /code can open it.")
    if len(quoted := "\n\n".join(filter(None, texts))) > LONGEST_FILES:
        raise TurnError(
            f"That is over chat's limit of {LONGEST_FILES:,} characters. Send it with /code."
        )
    return quoted


async def pictures_in(files: Sequence[SavedFile]) -> tuple[Picture, ...]:
    return tuple([await asyncio.to_thread(_picture, file) for file in files if file.is_image])


def _picture(file: SavedFile) -> Picture:
    try:
        data = file.path.read_bytes()
        return Picture(pictures.MEDIA_TYPE, data if file.original else pictures.prepared(data))
    except pictures.BadPicture as error:
        raise TurnError(f"{code(file.name)} {error}.") from None
    except OSError:
        raise TurnError(f"{code(file.name)} is no longer here. Send it again.") from None

"""A turn's attachments, as a chat model takes them."""

import asyncio
import re
from collections.abc import Sequence

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.routing import Route, small_talk
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.turns.records import Exchange, Turn
from hydra_gateway.features.chat.provider import Picture
from hydra_gateway.tools.files import pictures
from hydra_gateway.tools.files.attachments import SavedFile

FOLLOWING_TURNS = 3
_ABOUT_LOOKS = re.compile(
    r"\b(pic|picture|photo|image|screenshot|shown?|see|look|read|visible|colou?r|left|right|top"
    r"|bottom|corner|middle|background|behind|here|there|he|she|his|her|him)s?\b",
    re.IGNORECASE,
)
_COMPARES = re.compile(
    r"\b(previous|earlier|first|last|other|before|both|same|than|compare[ds]?|differen\w+)\b",
    re.IGNORECASE,
)
_ANY_ONE = re.compile(r"\ban? ", re.IGNORECASE)
_OWN_SUBJECT = ("tell_me_a", "capital_of", "history_of", "who_invented", "who_won")
_WORD = re.compile(r"\w{4,}")
_COMMON = frozenset(
    _WORD.findall("what whats which when where does have with from about some your tell best")
)
LONGEST_FILES = 200_000


def picture_in_question(turn: Turn, history: Sequence[Exchange]) -> Exchange | None:
    """The recent turn whose pictures this one may be about. In doubt, it is about them."""
    recent = (past for past in reversed(history[-FOLLOWING_TURNS:]) if past.route is Route.VISION)
    if turn.task_id or not (past := next(recent, None)):
        return None
    if turn.has("image"):
        return past if _COMPARES.search(turn.text) else None
    return None if _stands_alone(turn.text, past) else past


def _stands_alone(text: str, past: Exchange) -> bool:
    message = read(text)
    if _ABOUT_LOOKS.search(text) or message.has("reference"):
        return False
    if small_talk.is_small_talk(message) and not message.clauses:
        return True
    if _words(text) & _words(f"{past.text} {past.answer}"):
        return False
    # "Translate" and "how do I fix the error" lack a subject; "how do I boil an egg" has its own.
    is_general = message.has("general") and not message.has("definite") and _ANY_ONE.search(text)
    return bool(is_general) or any(term.text in _OWN_SUBJECT for term in message.terms)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in set(_WORD.findall(text.lower())) - _COMMON}


def quotation(quoted: str, files: Sequence[SavedFile]) -> str:
    """What was quoted already, followed by the text files."""
    texts = [quoted]
    for file in files:
        if file.text is not None:
            texts.append(f"The file {file.name}:\n{file.text}")
        elif file.problem:
            raise TurnError(f"{code(file.name)} {file.problem}.")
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

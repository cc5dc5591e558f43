"""Reading a zone that is named after the time: `9am Berlin time`, `9am Europe/Berlin`."""

import unicodedata
from datetime import tzinfo
from typing import NoReturn
from zoneinfo import ZoneInfo

from hydra_channels.quoting import code
from hydra_gateway.schedule.phrase import Phrase, Unclear
from hydra_gateway.settings import parsers

_CONTINENTS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/")
# The other islands and the short names are too like words: `wake time`, `christmas time`.
_ELSEWHERE = ("Pacific/Auckland", "Pacific/Honolulu", "Japan", "Singapore", "Hongkong", "UTC")
_PATH = r"(?:africa|america|asia|atlantic|australia|europe|indian|pacific|us)/[\w/+-]+"
_REGIONS = (
    "eastern|central|mountain|pacific|(?:east|west) coast|central european|standard|server|uk|us"
    "|british|german|french|european|indian?|china|chinese|japanese|korean?|australian"
)


def take_zone(phrase: Phrase, own: tzinfo) -> tzinfo | None:
    """Raises Unclear for words that seem to name a zone, but none that is certain."""
    if phrase.take(r"\(?(?:in )?(?:my|our|local) time\)?"):
        return own
    if found := phrase.take(rf"\(?(?:in )?({_PATH})(?: time)?\)?"):
        return _zone(found[1]) or _refuse(phrase.typed(found, 1))
    for words in range(3):
        place = rf"[^\s:,()]{{2,20}}(?: [^\s:,()]{{2,20}}){{{words}}}"
        pattern = rf"\(?(?:in )?+({place}) time(?:\s*zone)?\)?"
        if found := phrase.peek(pattern):
            name = phrase.typed(found, 1)
            if zone := _city(name):
                phrase.take(pattern)
                return zone
            is_a_name = all(word[0].isupper() for word in name.split())
            if is_a_name or phrase.peek(rf"\(?(?:in )?(?:{_REGIONS}) time\)?"):
                _refuse(f"{name} time")
    # `in Berlin` may as well begin the prompt, so it is not taken for the zone either.
    for place in (r"[^\s:,]{2,20}", r"[^\s:,]{2,20} [^\s:,]{2,20}"):
        if (found := phrase.peek(f"in ({place})")) and _city(phrase.typed(found, 1)):
            _refuse(f"in {phrase.typed(found, 1)}")
    return None


def _city(name: str) -> ZoneInfo | None:
    zone = _zone(name)
    return zone if zone and (zone.key.startswith(_CONTINENTS) or zone.key in _ELSEWHERE) else None


def _zone(name: str) -> ZoneInfo | None:
    letters = unicodedata.normalize("NFKD", "_".join(name.split()))
    try:
        return parsers.zone("".join(each for each in letters if not unicodedata.combining(each)))
    except ValueError:
        return None


def _refuse(words: str) -> NoReturn:
    raise Unclear(
        f"I cannot tell a zone from {code(words)}. Name a big city in it, like `9am Berlin time`. "
        "If your prompt begins with it, put a colon before it."
    )

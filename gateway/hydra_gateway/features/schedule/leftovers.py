"""Whether the words after a time are certainly all prompt, and none of them more of the time.

A colon or a command settles it. Otherwise the prompt must open with a word that cannot go on
with a time, and say nothing later about repeating or ending. Doubt costs only a tap.
"""

import re
from difflib import get_close_matches
from enum import Enum, auto
from functools import cache
from zoneinfo import available_timezones

from hydra_gateway.core.routing.vocabulary import Kind, terms
from hydra_gateway.features.schedule.phrase import (
    ANY_DAY,
    DAY_NAMES,
    FULL_DAY,
    MONTH,
    MONTH_NAMES,
    NUMBER,
    PART_OF_DAY,
)

_SEARCHED = 400
_WORD = re.compile(r"[^\s,;.!?]+")
# English has few prepositions, conjunctions and quantifiers, so these can be listed whole.
_JOINS = (
    "about|above|across|after|again|against|all|also|although|and|any|apart|around|as|aside|at"
    "|barring|before|begin(?:s|ning)?|between|beyond|both|but|by|circa|commencing|during|each"
    "|either|end(?:s|ing)?|every.*|ex|exc(?:ept.*|l.*)|following|for|from|if|in|incl.*|inside|into"
    "|minus|near|neither|no|nor|not|of|off|on|once|only|onwards?|or|other|outside|over|past|per"
    "|plus|provided|save|since|so|starting|than|then|thrice|through(?:out)?|thru|til+|to|twice"
    "|unless|until|up|when(?:ever)?|whil(?:e|st)|with(?:in|out)?|w/o?|yet"
)
_PERIOD = (
    r"(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|wk|fortnight|month|quarter|year"
    r"|(?:week|work|holi)(?:day|end|night))s?"
)
_DAY = rf"(?:{ANY_DAY}s?|today|tonight|tonite|tomorrow|tmr\w*|tmw|{MONTH})"
_HOW_OFTEN = r"(?:bi-?|semi-?)?(?:hour|dai|night|week|fortnight|month|quarter|year|annual)ly"
_ZONE = (
    r"utc|gmt|zulu|[ecmp]t|(?:[abcehijkmnp]|a[cekw]|ce|ee|nz|sa)[sd]t|[cew]et|msk|sgt|hkt|brt|wib"
    r"|eastern|central|mountain|pacific|atlantic|local|standard|uk|us"
)
_AFTER_CRON = re.compile(
    rf"{_JOINS}|(?:{_ZONE})(?:[+-].*|\))?|[+-]\d.*|(?:cron_)?tz\b.*|20\d\d"
    rf"|{FULL_DAY}s|weekdays|weekends"
)
_FOREIGN = re.compile(
    r"uhr|uur|h|hs|heures?|horas?|jede[nr]?|morgens?|heute|abends?|\w+tags?|und|bis|cada|tod[oa]s"
    r"|manana|hoy|los|lunes|lundi|de|del|y|hasta|excepto|tous|chaque|demain|et|sauf|du|ogni|tutti|domani|e"
    r"|amanha|elke|iedere|en|codziennie|jutro|varje|hver|her|setiap"
)
_ABOUT_TIME = re.compile(
    rf"{_JOINS}|{_PERIOD}|{_DAY}|{_HOW_OFTEN}|(?:{PART_OF_DAY})s?|noon|mid(?:day|night|week)?|half|[ap]m?"
    r"|o'?clock|sharp|ish|next|last|first|second|third|fourth|coming|alternat.*|odd|even|later"
    r"|earlier|early|late|repeat.*|recurr.*|skip.*|business|working|forever|always"
    rf"|{_ZONE}|christmas|easter|summer|winter|spring"
    r"|autumn|[mtwrfs]{1,5}|t?th|tu|sa|su|mo|fr"
    r"|(?:approximate|rough|exact|precise|prompt|punctual|regular|repeated|periodical|local"
    r"|continu(?:ous|al)|indefinite|constant|frequent|routine|occasional|usual|random)ly"
)
_A_FIGURE_OR_SIGN = re.compile(r"[\d&+\-–—~±*/(\[→]|[@#\"“'‘]\d|@$")
_A_LIMIT = re.compile(rf"{_PERIOD}|{ANY_DAY}s?|only")
_OPENS_A_PROMPT = frozenset(("talk_verb", "edit_verb", "dev_verb", "app_verb", "social", "general"))
_LONG_NAMES = (*DAY_NAMES, *MONTH_NAMES, "tomorrow", "weekdays", "weekends", "everyday", "except")
_END = r"(?=\W*+(?:(?:please|pls|thanks)\W*+)?$)"
_REPEATS_OR_ENDS = re.compile(
    rf"\b(?:(?:every|each|per|(?:once|twice|times) an?)\s(?:\w+\s){{0,2}}?"
    rf"(?:{_PERIOD}|{ANY_DAY}|{PART_OF_DAY})|everyday|weekdays|weekends|workdays|holidays"
    rf"|{FULL_DAY}s|{ANY_DAY}\s?(?:[-/,&]|to|through|thru|and)\s?{ANY_DAY}"
    rf"|(?:until|till?|starting|beginning|ending|from|except|excluding|skip(?:ping)?|but not"
    r"|not [io]n|only [io]n|other than|apart from|again)\s"
    rf"(?:\w+\s){{0,3}}?(?:{_DAY}|{_PERIOD}|noon|midnight|christmas|easter|\d\w*+)"
    rf"|for\s(?:the\s)?(?:next\s|rest of the\s|an?\s|\d++\s?|(?:{NUMBER})\s)(?:\w+\s)?{_PERIOD}"
    rf"|(?:stop|end)\w*\s(?:after|at|in|on)\s(?:an?\s)?(?:\d\w*|{NUMBER}|{_PERIOD}|{_DAY}|noon)"
    rf"|(?:\d+|{NUMBER})\stimes|{_HOW_OFTEN}{_END}"
    rf"|(?:utc|gmt|[ecmp][sd]?t|ces?t|eastern|pacific)(?:\stime)?{_END})\b"
)
_BOUNDS_A_REPEAT = re.compile(
    rf"\b(?:(?:business|office|work(?:ing)?|opening)\s(?:hours|days)|between\s\d|until|till?"
    rf"|(?:during|in|through(?:out)?)\s(?:the\s)?(?:{MONTH}|summer|winter|(?:day|night|week){_END})"
    r"|overnight|\w+tags|ouvr[eé]s|laborables|feriali|[uú]teis|будням)\b"
)
# At a prompt's very end, these are likelier to say when than what.
_ENDS_ON_A_TIME = re.compile(
    rf"\b(?:(?:in the|at|this)\s(?:{PART_OF_DAY})|next\s{_PERIOD}|on the\s\d+(?:st|nd|rd|th)){_END}"
)
_ENDS_ON_A_ZONE = re.compile(rf"\b(\w++\s)?(\w++)\stime(?:\s?zone)?{_END}")
_ANOTHER_CLOCK = re.compile(r"\b(?:at\s\d|\d{1,2}(?::\d\d|\s?[ap]m\b)|noon\b|midnight\b)")
_A_DAY = re.compile(
    rf"\b(?:{FULL_DAY}|tomorrow|tmrw|tonight|next\s{_PERIOD}|on\s{ANY_DAY}|the\s\d+(?:st|nd|rd|th)"
    rf"|{MONTH}\s\d+|\d\w*\s{MONTH}|\d+/\d+|in\s\w+\s{_PERIOD})\b(?!['’])"
)


class Form(Enum):
    """How the time was given, which says what could still change it."""

    CRON = auto()
    ELAPSED = auto()
    DAY_AND_CLOCK = auto()
    CLOCK = auto()


def doubtful_words(prompt: str, form: Form, *, repeats: bool = False) -> str | None:
    """The words of the prompt that may belong to the time, if any."""
    if len(prompt) > 2 * _SEARCHED:
        prompt = f"{prompt[:_SEARCHED]} {prompt[-_SEARCHED:]}"
    words: list[str] = _WORD.findall(prompt)
    if not words or re.match(r"/[a-z]{2}", prompt, re.IGNORECASE):
        return None
    if form is Form.CRON:  # It names all its days and times, but has no zone, start or end.
        first = words[0].lower().lstrip("(")
        is_more = _AFTER_CRON.fullmatch(first) or _is_a_place(words)
        return words[0] if is_more or (words[0].isupper() and _is_a_name(words[0])) else None
    if _may_continue_a_time(words, by_clock=form is not Form.ELAPSED):
        return words[0]
    text = " ".join(prompt.lower().replace("–", "-").split())
    found = (
        _REPEATS_OR_ENDS.search(text)
        or (form is not Form.ELAPSED and _ANOTHER_CLOCK.search(text))
        or (form is Form.CLOCK and _A_DAY.search(text))
        or (repeats and _BOUNDS_A_REPEAT.search(text))
        or (form is not Form.ELAPSED and (_ENDS_ON_A_TIME.search(text) or _zone_at_end(text)))
    )
    return found[0] if found else None


def _zone_at_end(text: str) -> re.Match[str] | None:
    found = _ENDS_ON_A_ZONE.search(text[-60:])
    if found and (_is_a_place([found[2]]) or _is_a_place(found[0].split())):
        return found
    return None


def _may_continue_a_time(words: list[str], *, by_clock: bool) -> bool:
    first = words[0].lower()
    if first in ("the", "this", "a", "an", "my") and len(words) > 1:
        is_a_quality = words[1].endswith("ly")  # "the nightly build"
        return not is_a_quality and _may_continue_a_time([words[1].lower()], by_clock=False)
    parts = re.split(r"[-–—/+&]", first.strip("\"“”'‘’"))
    if _A_FIGURE_OR_SIGN.match(first) or any(map(_ABOUT_TIME.fullmatch, filter(None, parts))):
        return True
    if first in ("work", "time") and re.match(rf"{_PERIOD}$|zone", " ".join(words[1:2]).lower()):
        return True
    if re.fullmatch(NUMBER, first) and words[1:]:  # "at nine thirty", "in an hour twenty"
        return True
    if _OPENS_A_PROMPT.intersection(_kinds_of(words[:3])):
        return False
    if re.match(rf"(?:{_ZONE}|x)\d{{1,2}}$", first) or get_close_matches(
        first, _LONG_NAMES, 1, 0.8
    ):
        return True
    if any(_A_LIMIT.fullmatch(word.lower()) for word in words[1:2]):  # "school days"
        return True
    is_unknown = first.isalpha() and not first.endswith("ly") and not _kinds_of(words[:3])
    if is_unknown and words[2:] and _OPENS_A_PROMPT.intersection(_kinds_of(words[1:4])):
        return True  # A stray word between the time and an order: "9am seattle check the build".
    if not by_clock:
        return False
    # A name may be a place, and another language has its own words for "on weekdays".
    is_foreign = not first.isascii() or any(map(_FOREIGN.fullmatch, parts))
    return is_foreign or _is_a_name(words[0]) or _is_a_place(words)


def _is_a_name(word: str) -> bool:
    return word.isalpha() and word[0].isupper() and not _kinds_of([word])


def _kinds_of(words: list[str]) -> tuple[Kind, ...]:
    return next(terms([word.lower() for word in words])).kinds


def _is_a_place(words: list[str]) -> bool:
    names = ("_".join(words[:length]).lower() for length in (1, 2, 3))
    return not _places().isdisjoint(names)


@cache
def _places() -> frozenset[str]:
    """The places that zones are named after, and a few big ones that none is."""
    names = {name.lower().rpartition("/")[2] for name in available_timezones()}
    others = ("india", "china", "germany", "france", "california", "mumbai", "beijing", "nyc")
    return frozenset(names - {"wake", "factory", "reunion", "general", "center"}).union(others)

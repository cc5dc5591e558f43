"""Whether the words after a time are certainly all prompt, and none of them more of the time.

A colon or a command settles it. Otherwise the prompt must open with a word that cannot go on
with a time, and each later word must be accounted for. Doubt costs only a tap.
"""

import re
from difflib import get_close_matches

from hydra_gateway.core.routing.vocabulary import Kind, terms
from hydra_gateway.features.schedule.phrase import (
    ANY_DAY,
    DAY_NAMES,
    FULL_DAY,
    MONTH_NAMES,
    NUMBER,
    PART_OF_DAY,
)
from hydra_gateway.features.schedule.prompt_words import (
    DAY,
    FOREIGN,
    HOW_OFTEN,
    PERIOD,
    ZONE,
    Form,
    first_uncertain,
    is_a_place,
)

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
_AFTER_CRON = re.compile(
    rf"{_JOINS}|(?:{ZONE})(?:[+-].*|\))?|[+-]\d.*|(?:cron_)?tz\b.*|20\d\d"
    rf"|{FULL_DAY}s|weekdays|weekends"
)
_ABOUT_TIME = re.compile(
    rf"{_JOINS}|{PERIOD}|{DAY}|{HOW_OFTEN}|(?:{PART_OF_DAY})s?|noon|mid(?:day|night|week)?|half|[ap]m?"
    r"|o'?clock|sharp|ish|next|last|first|second|third|fourth|coming|alternat.*|odd|even|later"
    r"|earlier|early|late|repeat.*|recurr.*|skip.*|business|working|forever|always"
    rf"|{ZONE}|christmas|easter|summer|winter|spring"
    r"|autumn|[mtwrfs]{1,5}|t?th|tu|sa|su|mo|fr"
    r"|(?:approximate|rough|exact|precise|prompt|punctual|regular|repeated|periodical|local"
    r"|continu(?:ous|al)|indefinite|constant|frequent|routine|occasional|usual|random)ly"
)
_A_FIGURE_OR_SIGN = re.compile(r"[\d&+\-–—~±*/(\[→]|[@#\"“'‘]\d|@$")
_A_LIMIT = re.compile(rf"{PERIOD}|{ANY_DAY}s?|only")
_OPENS_A_PROMPT = frozenset(("talk_verb", "edit_verb", "dev_verb", "app_verb", "social", "general"))
_LONG_NAMES = (*DAY_NAMES, *MONTH_NAMES, "tomorrow", "weekdays", "weekends", "everyday", "except")


def doubtful_words(prompt: str, form: Form, *, repeats: bool = False) -> str | None:
    """The words of the prompt that may belong to the time, if any."""
    words: list[str] = _WORD.findall(prompt)
    if not words or re.match(r"/[a-z]{2}", prompt, re.IGNORECASE):
        return None
    if form is Form.CRON:  # It names all its days and times, but has no zone, start or end.
        first = words[0].lower().lstrip("(")
        is_more = _AFTER_CRON.fullmatch(first) or is_a_place(words)
        if is_more or (words[0].isupper() and _is_a_name(words[0])):
            return words[0]
    elif _may_continue_a_time(words, by_clock=form is not Form.ELAPSED):
        return words[0]
    return first_uncertain(prompt, form, repeats=repeats)


def _may_continue_a_time(words: list[str], *, by_clock: bool) -> bool:
    first = words[0].lower()
    if first in ("the", "this", "a", "an", "my") and len(words) > 1:
        is_a_quality = words[1].endswith("ly")  # "the nightly build"
        return not is_a_quality and _may_continue_a_time([words[1].lower()], by_clock=False)
    parts = re.split(r"[-–—/+&]", first.strip("\"“”'‘’"))
    if _A_FIGURE_OR_SIGN.match(first) or any(map(_ABOUT_TIME.fullmatch, filter(None, parts))):
        return True
    if first in ("work", "time") and re.match(rf"{PERIOD}$|zone", " ".join(words[1:2]).lower()):
        return True
    if re.fullmatch(NUMBER, first) and words[1:]:  # "at nine thirty", "in an hour twenty"
        return True
    if _OPENS_A_PROMPT.intersection(_kinds_of(words[:3])):
        return False
    if re.match(rf"(?:{ZONE}|x)\d{{1,2}}$", first) or get_close_matches(first, _LONG_NAMES, 1, 0.8):
        return True
    if any(_A_LIMIT.fullmatch(word.lower()) for word in words[1:2]):  # "school days"
        return True
    is_unknown = first.isalpha() and not first.endswith("ly") and not _kinds_of(words[:3])
    if is_unknown and words[2:] and _OPENS_A_PROMPT.intersection(_kinds_of(words[1:4])):
        return True  # A stray word between the time and an order: "9am seattle check the build".
    if not by_clock:
        return False
    # A name may be a place, and another language has its own words for "on weekdays".
    is_foreign = not first.isascii() or any(map(FOREIGN.fullmatch, parts))
    return is_foreign or _is_a_name(words[0]) or is_a_place(words)


def _is_a_name(word: str) -> bool:
    return word.isalpha() and word[0].isupper() and not _kinds_of([word])


def _kinds_of(words: list[str]) -> tuple[Kind, ...]:
    return next(terms([word.lower() for word in words])).kinds

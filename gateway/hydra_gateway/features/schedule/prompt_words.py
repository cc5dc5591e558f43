"""Accounting for each word of a scheduled prompt, so that no timing hides in it.

Ways to say when cannot be listed, so no phrase is searched for. A word passes if it is known to be
harmless: common English that is not about time, or a name or code where a sentence expects one.
"""

import re
from enum import Enum, auto
from functools import cache
from pathlib import Path
from zoneinfo import available_timezones

from hydra_gateway.core.routing.reminders import asks_for_a_reminder
from hydra_gateway.core.routing.vocabulary import ENTRIES
from hydra_gateway.features.schedule.phrase import ANY_DAY, MONTH, NUMBER, PART_OF_DAY

ENGLISH_FILE = Path(__file__).with_name("english.txt")
PERIOD = (
    r"(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|wk|fortnight|month|quarter|year"
    r"|(?:week|work|holi)(?:day|end|night))s?"
)
DAY = rf"(?:{ANY_DAY}s?|today|tonight|tonite|tomorrow|tmr\w*|tmw|{MONTH})"
HOW_OFTEN = r"(?:bi-?|semi-?)?(?:hour|dai|night|week|fortnight|month|quarter|year|annual)ly"
ZONE = (
    r"utc|gmt|zulu|[ecmp]t|(?:[abcehijkmnp]|a[cekw]|ce|ee|nz|sa)[sd]t|[cew]et|msk|sgt|hkt|brt|wib"
    r"|eastern|central|mountain|pacific|atlantic|local|standard|uk|us"
)
FOREIGN = re.compile(
    r"uhr|uur|h|hs|heures?|horas?|jede[nr]?|morgens?|heute|abends?|\w+tags?|und|bis|cada|tod[oa]s"
    r"|manana|hoy|los|lunes|lundi|de|del|y|hasta|excepto|tous|chaque|demain|et|sauf|du|ogni|tutti|domani|e"
    r"|amanha|diario|elke|iedere|en|codziennie|jutro|varje|hver|her|setiap"
)
_OF_TIME = re.compile(
    rf"{PERIOD}|{DAY}|{HOW_OFTEN}|(?:{PART_OF_DAY})s?|(?:{ZONE})(?:[+-]\d.*)?|times?|timezone"
    r"|noon|mid(?:day|night|week|month)|(?:day|night|lunch|bed)time|overnight|dawn|dusk|sun(?:rise|set)"
    r"|everyday|o'clock|eod|eow|q[1-4]|summer|winter|spring|autumn|season|semester|term|payday"
    r"|christmas|xmas|easter|forever|onwards?|henceforth|thereafter|later|earlier|twice|thrice"
    r"|often|again|repeat\w*|recurr\w+|(?:regular|periodical|continu(?:ous|al)|indefinite)ly"
    r"|alternat(?:e|ing)|cadence|intervals?|mwf|tth|m-f|dates|sprint|cycle|shift|duration|clock|birthday|lent|ramadan"
)
_BOUNDS = re.compile(
    r"unless|until|till?|thru|while|whilst|during|throughout|except|excluding|barring|besides|apart"
    r"|prior|ahead|soon"
    r"|only|but|once|when(?:ever)?|after|before|starting|beginning|commencing|ending|skip(?:ping)?"
)
_TWO_WORD_BOUNDS = {("as", "long"), ("up", "to"), ("first", "thing"), ("keep", "doing")}
_A_CLOCK = re.compile(r"\d{1,2}(?:[:h]\d\d(?:[ap]m)?|(?:\.\d\d)?[ap]m|h)|[ap]\.?m")
_A_COUNT_OR_DATE = re.compile(r"x\d+|\d+(?:x|st|nd|rd|th|[mdw]|mins?|hrs?)|\d+[-/.]\d[-/.\d]*")
_A_FIGURE = re.compile(rf"\d[\d:.h/-]*|{NUMBER}|half|first|last")
_ASKS = re.compile(r"me|us|check|see|ask|out|know|say|report")  # "tell me when it broke"
_DETERMINER = re.compile(r"the|an?|my|our|your")
_TAKES_A_NAME = re.compile(rf"{_DETERMINER.pattern}|to|with|about|of|for|from|and")
_TAKES_A_TIME = re.compile(r"at|on|in|by|around|from|between|over|through|past|for|every")
_AN_OCCASION = re.compile(r"breakfast|lunch|dinner|vacation|leave|break|now|good|ever|rest|end")
_IN_THE_PAST = re.compile(r"(?:last|past|previous|since)(?: \w+)?$")
_CODE = re.compile(
    r"`[^`\n]*`|(?<!\S)\S*(?:://|\w[_=@]|[a-z]{2}\.[a-z]{2})\S*|(?<!\S)(?:[@#/]|--)\w\S*"
    r"|<[@#!][^<>\s]{1,80}>"  # A mention, as Discord and Slack write it.
)
_TOKEN = re.compile(r"\d\w*(?:[-:./]\d\w*)*|\b[Mm]-[Ff]\b|\w+(?:'\w+)?|[,;.!?(](?!\d)|\s-\s")
_AS_PLAIN = str.maketrans("’–—", "'--")


class Form(Enum):
    """How the time was given, which says what could still change it."""

    CRON = auto()
    ELAPSED = auto()
    DAY_AND_CLOCK = auto()
    CLOCK = auto()


def first_uncertain(prompt: str, form: Form, *, repeats: bool) -> str | None:
    """The first word that is not certainly about what to do, if any."""
    typed: list[str] = _TOKEN.findall(_CODE.sub(" it ", prompt.translate(_AS_PLAIN)))
    words = ["", "", *(word.replace("İ", "I").lower().strip() for word in typed), ""]
    english = {*ENGLISH_FILE.read_text().split()}  # Not kept, since tasks are seldom added.

    def is_english(word: str) -> bool:
        stem = re.sub(r"(?<=\w{3})(?:e?s|ed|ing|i?er)$", "", word)
        return word in ENTRIES or not english.isdisjoint((word, stem, f"{stem}e"))

    is_a_delay = form is Form.ELAPSED and not repeats
    any_language = is_a_delay and asks_for_a_reminder(prompt)
    for at, shown in enumerate(typed):
        earlier, before, word, after = words[at : at + 4]
        if not word[0].isalnum():
            continue
        if _A_CLOCK.fullmatch(word) or (_A_FIGURE.fullmatch(word) and before == "at"):
            is_harmless = is_a_delay  # "in 5 minutes remind me of the call at 5pm"
        elif _OF_TIME.fullmatch(word):
            is_harmless = _names_a_thing(earlier, before, word, after) or _is_the_days_topic(
                before, word, form, repeats
            )
        elif _BOUNDS.fullmatch(word):
            is_harmless = word == "when" and bool(_ASKS.fullmatch(before) or not before)
        elif _sets_a_limit(earlier, before, word, after):
            is_harmless = False
        elif is_english(word) or "'" in word or len(word) == 1:
            is_harmless = word == "her" or len(word) == 1 or not FOREIGN.fullmatch(word)
        else:
            # Timing in another language ends the clause, or is more than one word.
            is_within_english = word.isascii() and is_english(before) and is_english(after)
            is_harmless = not FOREIGN.fullmatch(word) and (
                any_language or is_within_english or _is_a_name(shown, earlier, before, after)
            )
        if not is_harmless or (len(word) == 1 and word > "\u2e80"):
            return shown
    return None


def _names_a_thing(earlier: str, before: str, word: str, after: str) -> bool:
    """As in "the nightly build", "the build time" and "commits of the last 24 hours"."""
    if word in ("time", "us", "may", "sun", "local", "standard"):
        is_a_zone = is_a_place([before]) or is_a_place([earlier, before])
        is_a_zone = is_a_zone or bool(_TAKES_A_TIME.fullmatch(before) and word == "may")
        return not is_a_zone and after != "time" and before not in ("every", "each", "my", "our")
    if _IN_THE_PAST.search(f"{earlier} {before}") and re.fullmatch(rf"{PERIOD}|night", word):
        return after != "of"
    describes = after.isalpha() and "glue" not in ENTRIES.get(after, ())
    if before in ("", "this") or _DETERMINER.fullmatch(before):
        is_alone = not before and not after
        return is_alone or (describes and not _TAKES_A_TIME.fullmatch(earlier))
    return False


def _is_the_days_topic(before: str, word: str, form: Form, repeats: bool) -> bool:
    """As in "daily at 9 what is due today", and "fri 5pm list what shipped this week"."""
    if form is Form.ELAPSED or _TAKES_A_TIME.fullmatch(before):
        return False
    return word == "today" or (not repeats and (before, word) == ("this", "week"))


def _sets_a_limit(earlier: str, before: str, word: str, after: str) -> bool:
    """Whether words that are harmless alone make a count, a date or a condition here."""
    ends_a_clause, is_a_figure = not after.isalnum(), bool(_A_FIGURE.fullmatch(word))
    if _A_COUNT_OR_DATE.fullmatch(word) and (
        ends_a_clause or before == "the" or _TAKES_A_TIME.fullmatch(after)
    ):
        return True
    if _TAKES_A_TIME.fullmatch(before) and (is_a_figure or _AN_OCCASION.fullmatch(word)):
        return ends_a_clause or after in ("to", "and", "on")
    if (before, word) in _TWO_WORD_BOUNDS or (before == "next" and is_a_figure):
        return True
    if ends_a_clause and before not in ("", "in") and is_a_place([word]):
        return not _TAKES_A_NAME.fullmatch(before)  # "check the build Lisbon"
    if before in ("every", "each") or (earlier, before) == ("on", "the"):
        return word[0].isdigit() or word in ("other", "few") or (is_a_figure and word != "one")
    starts_an_aside = before in (",", ";", "(", "-", ".", "then")
    return starts_an_aside and (
        word in ("not", "no", "never", "stop", "max", "just", "from") or is_a_figure
    )


def _is_a_name(word: str, earlier: str, before: str, after: str) -> bool:
    """Whether an unknown word stands where a sentence expects the name of something."""
    if word[0].isdigit() or re.search(r"[a-z][A-Z\d]", word):
        return True
    if max(word) > "\u024f" or _TAKES_A_TIME.fullmatch(earlier if before == "the" else ""):
        return False
    if not before:
        return word.isascii() and (not after or after in ENTRIES or not after.isalnum())
    is_an_object = earlier == "to" or any("verb" in kind for kind in ENTRIES.get(before, ()))
    is_proper = not word.islower() or not word.isalpha()
    if _TAKES_A_TIME.fullmatch(before) and before not in ("for", "from"):
        return before == "in" and is_a_place([word])
    return bool(_TAKES_A_NAME.fullmatch(before)) or not earlier or (is_an_object and is_proper)


def is_a_place(words: list[str]) -> bool:
    names = ("_".join(words[:length]).lower() for length in (1, 2, 3))
    return not _places().isdisjoint(names)


@cache
def _places() -> frozenset[str]:
    """The places that zones are named after, and a few big ones that none is."""
    names = {name.lower().rpartition("/")[2] for name in available_timezones()}
    others = ("india", "china", "germany", "france", "california", "mumbai", "beijing", "nyc")
    return frozenset(names - {"wake", "factory", "reunion", "general", "center"}).union(others)

"""Splitting what follows /schedule into its times, its time zone and its prompt."""

import re
import unicodedata
from datetime import UTC, datetime, time, tzinfo
from typing import NoReturn
from zoneinfo import ZoneInfo

from hydra_channels.escapes import code, shorten
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.timing import DAY, MINUTE
from hydra_gateway.features.schedule import parse_once, parse_repeated
from hydra_gateway.features.schedule.phrase import (
    ANY_DAY,
    MONTH,
    PART_OF_DAY,
    Impossible,
    Phrase,
    Unclear,
    either_half,
)
from hydra_gateway.features.schedule.prompt_words import Form, doubtful_words
from hydra_gateway.features.schedule.times import Times, cron_times, stamp

_CONTINENTS = ("Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/")
# The other islands and the short names are too like words: `wake time`, `christmas time`.
_ELSEWHERE = ("Pacific/Auckland", "Pacific/Honolulu", "Japan", "Singapore", "Hongkong", "UTC")
_PATH = r"(?:africa|america|asia|atlantic|australia|europe|indian|pacific|us)/[\w/+-]+"
_REGIONS = (
    "eastern|central|mountain|pacific|(?:east|west) coast|central european|standard|server|uk|us"
    "|british|german|french|european|indian?|china|chinese|japanese|korean?|australian"
)
SHORTEST_INTERVAL = MINUTE
_FURTHEST_YEARS = 20
_FURTHEST = _FURTHEST_YEARS * 366 * DAY
EXAMPLES = (
    "`in 20 minutes`, `tomorrow 9am`, `2031-01-15T09:00`, `every weekday at 9`, `every 2 hours`, "
    "`@daily` or a cron line such as `0 9 * * 1-5`"
)
_ALLOWED = {
    "minute": "The minute, its first field, runs from 0 to 59",
    "hour": "The hour, its second field, runs from 0 to 23",
    "day-of-month": "The day of the month, its third field, runs from 1 to 31",
    "month": "The month, its fourth field, runs from 1 to 12 or jan to dec",
    "day-of-week": "The day of the week, its fifth field, runs from 0 to 7 or sun to sat",
}


def take_zone(phrase: Phrase, own: tzinfo) -> tzinfo | None:
    """Read a zone that is named after the time: `9am Berlin time`, `9am Europe/Berlin`.

    Raises Unclear for words that seem to name a zone, but none that is certain.
    """
    if phrase.take(r"\(?(?:in )?(?:my|our|local) time\)?"):
        return own
    if phrase.take(r"\(?utc(?: time)?\)?(?!\s*[+-])"):
        return ZoneInfo("UTC")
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


def read(text: str, zone: tzinfo, now: float) -> tuple[Times, str]:
    """Split the text into its times and its prompt, exactly as typed. Raises Unclear."""
    # The zone comes after the time, so a first reading finds its end. UTC skips no hour.
    _times(phrase := Phrase(text), UTC, now)
    zone = take_zone(phrase, zone) or zone
    times = _times(Phrase(text), zone, now)
    if words := _leftover(phrase, times):
        when = text[: text.rindex(phrase.rest)].strip(" ,.-–—\n")
        raise Unclear(
            f"I cannot tell whether {code(shorten(words, 60))} says when. If it does, a cron line "
            "can say more, and a zone is named like `Berlin time`. If not, put a colon after the "
            f"time: {code(f'/schedule {when}: {shorten(phrase.rest, 300)}')}."
        )
    _check_bare_hour(phrase, times, now)
    check_reach(times, now)
    if not phrase.rest:
        raise Impossible("And what should happen then? Write it after the time.")
    return times, phrase.rest


def is_only_a_time(text: str, now: float) -> bool:
    """Whether the text is a time in words, with nothing left over."""
    try:
        _spoken(phrase := Phrase(text), UTC, now)
        take_zone(phrase, UTC)
    except Unclear:
        return False
    return not phrase.rest


def check_reach(times: Times, now: float) -> None:
    if times.first_at <= now:
        zone = times.zone
        raise Impossible(f"That time has passed. It is {stamp(now, zone)} in {code(str(zone))}.")
    if times.first_at > now + _FURTHEST:
        raise Impossible(f"That is more than {_FURTHEST_YEARS} years away.")


def _check_bare_hour(phrase: Phrase, times: Times, now: float) -> None:
    """At noon `at 9` may mean this evening, and `friday at 7` is as often dinner as breakfast."""
    found = re.search(r'(?:^|\bat )([7-9]|1[01])(?:[:.](\d\d)| o"clock)?(?: |$)', phrase.taken)
    if not found or times.repeats or re.search(rf"\b[ap]\.?m\b|{PART_OF_DAY}", phrase.taken):
        return
    hour, minute = int(found[1]), int(found[2] or 0)
    if found[0] == phrase.taken:
        clock = datetime.fromtimestamp(now, times.zone).time()
        if time(hour, minute) <= clock < time(hour + 12, minute):
            raise either_half(hour, minute)
    elif hour < 9:
        raise either_half(hour, minute)


def _leftover(phrase: Phrase, times: Times) -> str | None:
    if phrase.is_closed:
        return None
    # After `9am` the days could still follow.
    is_settled = not times.repeats and re.search(
        rf"{ANY_DAY}|{MONTH}|to|tm|this|in |-", phrase.taken
    )
    return doubtful_words(phrase.rest, Form.MOMENT if is_settled else Form.OPEN)


def _times(phrase: Phrase, zone: tzinfo, now: float) -> Times:
    if line := parse_repeated.cron_line(phrase):
        return by_cron(line, zone, now)
    return _spoken(phrase, zone, now)


def _spoken(phrase: Phrase, zone: tzinfo, now: float) -> Times:
    local = datetime.fromtimestamp(now, zone)
    if line := parse_repeated.spoken_line(phrase):
        return by_cron(line, zone, now)
    interval = 1 if phrase.take("every second") else phrase.duration("every")
    if interval is not None:
        return by_interval(interval, zone, now)
    moment = parse_once.iso_time(phrase, local)
    if moment is None and (moment := parse_once.after_a_while(phrase, local)) is None:
        if (at := phrase.clock()) and (line := parse_repeated.line_after_clock(phrase, at)):
            return by_cron(line, zone, now)
        moment = parse_once.on_a_day(phrase, local, at)
    if moment is None:
        raise Unclear(f"I could not tell when. Begin with a time like {EXAMPLES}.")
    return Times(zone, moment)


def by_interval(seconds: int, zone: tzinfo, now: float) -> Times:
    if seconds < SHORTEST_INTERVAL:
        raise Impossible("A task can run once a minute at most.")
    return Times(zone, now + seconds, interval=seconds)


def by_cron(line: str, zone: tzinfo, now: float) -> Times:
    from cronsim import CronSimError

    shown = code(shorten(line, 100))
    try:
        first_at = next(cron_times(line, zone, now), None)
    except (CronSimError, ValueError, TypeError, AssertionError) as error:
        # cronsim has one message for a day that no month has, and for one that those named lack.
        field = str(error).removeprefix("Bad ")
        if field != "day-of-month" or line.split()[2] not in ("30", "31", "30,31", "30-31"):
            wanted = _ALLOWED.get(field, "Check each of its five fields")
            raise Impossible(f"{shown} is not a valid cron line. {wanted}.") from None
        first_at = None
    if first_at is None:
        raise Impossible(f"{shown} never occurs: there is no such day.")
    return Times(zone, first_at, line)

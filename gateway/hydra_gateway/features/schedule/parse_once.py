"""Reading a time that comes once."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from hydra_channels.escapes import code
from hydra_gateway.base.timing import DAY
from hydra_gateway.features.schedule.phrase import (
    ANY_DAY,
    FULL_DAY,
    MONTH,
    PART_OF_DAY,
    Impossible,
    Phrase,
    Unclear,
    day_number,
    month_number,
)
from hydra_gateway.features.schedule.times import exists

_DATE = r"\d{4}-\d\d-\d\d"
_NTH = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>2\d{3}))?"


def iso_time(phrase: Phrase, now: datetime) -> float | None:
    clock = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d(?::?\d\d)?)?"
    if not (found := phrase.take(rf'"?({_DATE}(?:t| ){clock})(?!\s*[ap]\.?m\b)')):
        return None
    try:
        moment = datetime.fromisoformat(re.sub(r"\s+", "T", found[1].upper()))
    except ValueError:
        raise Impossible(f"{code(found[1].upper())} is no date and time that exists.") from None
    return (
        moment.timestamp() if moment.tzinfo else instant(moment.date(), moment.time(), now.tzinfo)
    )


def after_a_while(phrase: Phrase, now: datetime) -> float | None:
    if (seconds := phrase.duration("in")) is None:
        return None
    if 0 < seconds < 10_000 * DAY and seconds % DAY == 0 and (at := phrase.clock()):
        return instant(now.date() + timedelta(seconds=seconds), at, now.tzinfo)
    return now.timestamp() + seconds


def on_a_day(phrase: Phrase, now: datetime, at: time | None) -> float | None:
    """Read a day with its time. `at` is a time of day that came before the day."""
    part = "night" if phrase.peek("tonight") else None
    days = _days(phrase, now.date(), after_clock=bool(at))
    # After `9am tomorrow`, `morning` may as well begin the prompt, so it is left there.
    read = phrase.peek if at and "this" not in phrase.taken else phrase.take
    if days and (found := read(f"({PART_OF_DAY})")):
        part = found[1]
    if at and part and (at.hour < 12) != (part == "morning"):
        raise Unclear("Put the time last, like `tonight at 9`, or add am or pm.")
    if days and not (at := at or phrase.clock(part)):
        raise Unclear("At what time of day? Say it like `tomorrow 9am`.")
    if not at:
        return None
    if days and at == time(0) and "midnight" in phrase.taken:
        raise Unclear("Midnight could begin that day or end it. Say `00:00` or `23:59`.")
    days = days or [now.date(), now.date() + timedelta(days=1)]
    ahead = (day for day in days if (day, at) > (now.date(), now.time()))
    return instant(next(ahead, days[-1]), at, now.tzinfo)


def _days(phrase: Phrase, today: date, *, after_clock: bool) -> list[date]:
    """The days that the words could mean. The first on which the time is still ahead is meant."""
    if found := phrase.take(rf"today|tonight|this(?= (?:{PART_OF_DAY})\b)|(tomorrow|tmrw)"):
        return [today + timedelta(days=bool(found[1]))]
    if found := phrase.peek(f"next {ANY_DAY}"):
        raise Unclear(
            f"People mean different days by {code(found[0])}. Drop `next`, or give a date."
        )
    bare = ANY_DAY if after_clock else f"{FULL_DAY}|{ANY_DAY}(?= (?:at )?\\d)"
    if found := phrase.take(f"(?:on|this) ({ANY_DAY})|({bare})"):
        wait = (day_number(found[1] or found[2]) - today.isoweekday()) % 7
        return [today + timedelta(days=wait + weeks) for weeks in (0, 7)]
    try:
        if found := phrase.take(f"(?:on )?({_DATE})"):
            return [date.fromisoformat(found[1])]
        month = f"(?P<month>{MONTH})"
        found = phrase.take(f"(?:on )?{month} {_NTH}{_YEAR}") or phrase.take(
            f"(?:on )?(?:the )?{_NTH} (?:of )?{month}{_YEAR}"
        )
        if found:
            named = (month_number(found["month"]), int(found["day"]))
            if found["year"]:
                return [date(int(found["year"]), *named)]
            if named == (today.month, today.day):
                return [today]
            return [date(today.year + (named < (today.month, today.day)), *named)]
    except ValueError:
        raise Impossible("That date does not exist.") from None
    return []


def instant(day: date, at: time, zone: tzinfo | None) -> float:
    if not 1970 < day.year < 9000:
        raise Impossible(f"The year {day.year} is out of reach.")
    local = datetime.combine(day, at, zone)
    named = f"{local:%H:%M} on {day}"
    if not exists(local):
        raise Impossible(f"The clocks skip {named}. Choose another time.")
    if local.utcoffset() != (second := local.replace(fold=1)).utcoffset():
        choices = " or ".join(code(each.isoformat(timespec="minutes")) for each in (local, second))
        raise Impossible(f"The clocks go back, so {named} comes twice. Say {choices}.")
    return local.timestamp()

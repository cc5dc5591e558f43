"""Reading a time that repeats, as a cron line."""

import re
from datetime import time

from hydra_channels.escapes import code
from hydra_gateway.features.schedule.phrase import (
    ANY_DAY,
    FULL_DAY,
    MONTH,
    PART_OF_DAY,
    Impossible,
    Phrase,
    Unclear,
    day_number,
)

_SHORTHANDS = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "midnight": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
_FIELDS = "A cron line has five fields: minute, hour, day of month, month and day of week."
_NUMERIC = r"[\d*][\d*,/-]*"
_FIELD = r'[^\s"]*[^\s",:]'
_DAY = r"(?:[0-7]|sun|mon|tue|wed|thu|fri|sat)"
_SIXTH = rf"[*?](?:/\d+)?|{_DAY}(?:[,/#-]{_DAY})*"
_RANGE = r"\s*-\s*| to | through "
_DAYS = rf"{ANY_DAY}s?(?:(?:,? and |\s*[,/&]\s*|{_RANGE}){ANY_DAY}s?){{0,6}}"


def cron_line(phrase: Phrase) -> str | None:
    """Read a schedule that is written in cron's own syntax."""
    if found := phrase.take(r"@(\w+)"):
        if found[1] not in _SHORTHANDS:
            known = ", ".join(code(f"@{name}") for name in _SHORTHANDS)
            raise Impossible(f"There is no {code('@' + found[1])}. There are {known}.")
        if found[1] == "daily" and (at := phrase.clock()):
            return f"{at.minute} {at.hour} * * *"
        return _SHORTHANDS[found[1]]
    if phrase.peek(r"\d{4}-.*") or not phrase.peek(rf'"?{_NUMERIC} {_NUMERIC}'):
        return None
    if not (found := phrase.take(rf'"?({_FIELD}(?: {_FIELD}){{4}})')):
        raise Unclear(_FIELDS)
    if sixth := phrase.peek(_SIXTH):
        raise Unclear(
            f"{_FIELDS} {code(sixth[0])} looks like a sixth, and seconds are not supported. "
            "If your prompt begins with it, put a colon after the cron line."
        )
    line = " ".join(found[1].split())
    return re.sub(f"{FULL_DAY}|{MONTH}", lambda name: name[0][:3], line)


def spoken_line(phrase: Phrase) -> str | None:
    """Read `every weekday at 9`, `mondays at noon` or `every month on the 1st at 8am`."""
    if phrase.take("every minute"):
        return "* * * * *"
    if phrase.take("every hour|hourly"):
        past = phrase.take(r"at :(\d\d)")
        return f"{past[1] if past else 0} * * * *"
    if not (days := _days(phrase)):
        return None
    fields, part = days
    if found := phrase.take(f"({PART_OF_DAY})s?"):
        part = found[1]
    if not (at := phrase.clock(part)):
        raise Unclear("At what time of day? Say it like `every weekday at 9am`.")
    return f"{at.minute} {at.hour} {fields}"


def line_after_clock(phrase: Phrase, at: time) -> str | None:
    """Read the days that follow a time, as in `9am every day`."""
    if not (days := _days(phrase)):
        return None
    if days[1]:
        raise Unclear(f"Put the time last, like `every {days[1]} at 9`.")
    return f"{at.minute} {at.hour} {days[0]}"


def _days(phrase: Phrase) -> tuple[str, str | None] | None:
    """Cron's last three fields, and the part of the day if that is how the days were named."""
    every = "(?:every|each) "
    if found := phrase.take(f"{every}(?:day|({PART_OF_DAY}))|daily|everyday"):
        return "* * *", found[1]
    if found := phrase.take(f"{every}(?:week|work)(day|end)s?|(?:on )?week(day|end)s"):
        return ("* * 1-5" if "day" in found.groups() else "* * 0,6"), None
    monthly = rf"(?:{every}month|monthly) on the (?:(\d{{1,2}})(?:st|nd|rd|th)?|last day)"
    if found := phrase.take(monthly):
        return f"{found[1] or 'L'} * *", None
    lead = rf"(?:{every}week on |weekly on |{every}|(?:on )?(?={FULL_DAY}s))"
    if found := phrase.take(f"{lead}({_DAYS})"):
        return f"* * {_weekdays(found[1])}", None
    return None


def _weekdays(text: str) -> str:
    days = set()
    ranges = rf"({ANY_DAY})s?(?:(?:{_RANGE})({ANY_DAY}))?"
    for first, last in re.findall(ranges, " ".join(text.split())):
        start = day_number(first)
        length = (day_number(last or first) - start) % 7
        days |= {(start + step) % 7 for step in range(length + 1)}
    return ",".join(map(str, sorted(days)))

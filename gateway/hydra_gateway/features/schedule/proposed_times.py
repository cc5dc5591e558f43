"""Checking the times that a model proposes, none of which is trusted."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, tzinfo

from hydra_channels.escapes import code, shorten
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.features.schedule import parse_once, parse_repeated
from hydra_gateway.features.schedule.parser import by_cron, by_interval, check_reach
from hydra_gateway.features.schedule.phrase import Impossible, Phrase
from hydra_gateway.features.schedule.times import Times

_MOST_MINUTES = 10**8


def proposed_times(given: Mapping[str, object], zone: tzinfo, now: float) -> Times:
    """The times that a call of the `schedule` tool means. Raises Unclear."""
    if name := given.get("zone"):
        try:
            zone = parsers.zone(str(name))
        except ValueError as error:
            raise Impossible(f"The zone {error}.") from None
    for one, other in (("at", "in_minutes"), ("cron", "every_minutes")):
        if given.get(one) and given.get(other):
            raise Impossible(f"Only one of `{one}` and `{other}` can be given.")
    repeats = bool(given.get("cron") or given.get("every_minutes"))
    start = None
    if at := given.get("at"):
        start = _moment(at, zone, time.min if given.get("cron") else None)
    elif minutes := given.get("in_minutes"):
        start = now + _seconds(minutes)

    if line := given.get("cron"):
        times = by_cron(_cron_line(str(line)), zone, max(now, (start or 0) - 1))
    elif every := given.get("every_minutes"):
        times = by_interval(_seconds(every), zone, now)
        if start:
            times = replace(times, first_at=replace(times, first_at=start).next_after(now) or start)
    elif start:
        times = Times(zone, start)
    else:
        raise Impossible("No time was given.")
    check_reach(times, now)

    if until := given.get("until"):
        # A model knows the time to the minute, and a run in the last minute is meant to happen.
        end = _moment(until, zone, time(23, 59)) + MINUTE - 1
        if end < times.first_at:
            raise Impossible("It would end before its first run.")
        if not repeats and end > times.first_at + MINUTE:
            raise Impossible("`until` needs `cron` or `every_minutes`.")
        times = replace(times, until=end if repeats else None)
    return times


def _cron_line(text: str) -> str:
    line = parse_repeated.cron_line(phrase := Phrase(text))
    if not line or phrase.rest:
        raise Impossible(f"{code(shorten(text, 60))} is not one cron line of five fields.")
    return line


def _seconds(minutes: object) -> int:
    with suppress(ValueError):
        if math.isfinite(count := float(str(minutes))) and 0 < count < _MOST_MINUTES:
            return round(count * MINUTE)
    raise Impossible(f"{code(shorten(str(minutes), 60))} is not a number of minutes.")


def _moment(value: object, zone: tzinfo, of_a_bare_day: time | None) -> float:
    text = str(value).strip()
    with suppress(ValueError, OverflowError):
        if len(text) > len("2031-01-15"):
            moment = datetime.fromisoformat(text)
            if moment.tzinfo:
                return moment.timestamp()
            return parse_once.instant(moment.date(), moment.time(), zone)
        if of_a_bare_day is not None:
            return datetime.combine(date.fromisoformat(text), of_a_bare_day, zone).timestamp()
    raise Impossible(f"{code(shorten(text, 60))} is not a date and time like `2031-01-15T09:00`.")

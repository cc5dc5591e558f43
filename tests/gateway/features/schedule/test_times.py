"""What a time means, as people write it and as cron does."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hydra_gateway.features.schedule.parser import read
from hydra_gateway.features.schedule.phrase import Unclear
from hydra_gateway.features.schedule.times import Times, stamp

NEW_YORK = ZoneInfo("America/New_York")
NOW = datetime(2027, 1, 6, 10, 0, tzinfo=NEW_YORK).timestamp()  # A Wednesday.


@pytest.mark.parametrize(
    ("when", "runs"),
    [
        ("0 9 * * 1", "Mon 01-11 09:00, Mon 01-18 09:00"),
        ("0 9 * * 0", "Sun 01-10 09:00, Sun 01-17 09:00"),
        ("0 9 * * 7", "Sun 01-10 09:00, Sun 01-17 09:00"),
        ("“0 9 * * Monday—FRI”", "Thu 01-07 09:00, Fri 01-08 09:00"),
        ("0  9\xa013 * fri", "Fri 01-08 09:00, Wed 01-13 09:00"),
        ("0 9 L * *", "Sun 01-31 09:00, Sun 02-28 09:00"),
        ("@Daily", "Thu 01-07 00:00, Fri 01-08 00:00"),
        ("@weekly", "Sun 01-10 00:00, Sun 01-17 00:00"),
        ("every minute", "Wed 01-06 10:01, Wed 01-06 10:02"),
        ("every 45 minutes", "Wed 01-06 10:45, Wed 01-06 11:30"),
        ("every hour at :15", "Wed 01-06 10:15, Wed 01-06 11:15"),
        ("Every weekday at 9", "Thu 01-07 09:00, Fri 01-08 09:00"),
        ("every evening at 6", "Wed 01-06 18:00, Thu 01-07 18:00"),
        ("daily 7:30 P.M.", "Wed 01-06 19:30, Thu 01-07 19:30"),
        ("every Tues and Thursday at noon", "Thu 01-07 12:00, Tue 01-12 12:00"),
        ("every sat–sun 12am", "Sat 01-09 00:00, Sun 01-10 00:00"),
        ("on Mondays at 17.30", "Mon 01-11 17:30, Mon 01-18 17:30"),
        ("9am every weekend", "Sat 01-09 09:00, Sun 01-10 09:00"),
        ("every month on the 1st at 8am", "Mon 02-01 08:00, Mon 03-01 08:00"),
        ("In 20 minutes,", "Wed 01-06 10:20"),
        ("in 5 seconds", "Wed 01-06 10:00"),
        ("in 1h30m", "Wed 01-06 11:30"),
        ("in an hour and a half", "Wed 01-06 11:30"),
        ("in two hours", "Wed 01-06 12:00"),
        ("17h30", "Wed 01-06 17:30"),
        ("9am everyday", "Thu 01-07 09:00, Fri 01-08 09:00"),
        ("0 9 * * * UTC", "Thu 01-07 04:00, Fri 01-08 04:00"),
        ("in half an hour", "Wed 01-06 10:30"),
        ("in 2 days at 9", "Fri 01-08 09:00"),
        ("tomorrow 9am", "Thu 01-07 09:00"),
        ("9\u202fPM tomorrow:", "Thu 01-07 21:00"),
        ("tomorrow afternoon at 3 —", "Thu 01-07 15:00"),
        ("tonight at 9", "Wed 01-06 21:00"),
        ("at 9 in the evening", "Wed 01-06 21:00"),
        ("09:30", "Thu 01-07 09:30"),
        ("Wednesday 9am", "Wed 01-13 09:00"),
        ("fri 5pm", "Fri 01-08 17:00"),
        ("5pm fri", "Fri 01-08 17:00"),
        ("at 5pm tmrw", "Thu 01-07 17:00"),
        ("this evening at 7", "Wed 01-06 19:00"),
        ("7pm this evening", "Wed 01-06 19:00"),
        ("March 3rd, 9am", "Wed 03-03 09:00"),
        ("2027–02–01 09:00", "Mon 02-01 09:00"),
        ("2027-02-01 09:00 pm", "Mon 02-01 21:00"),
        ("2027-02-01T09:00:00Z", "Mon 02-01 04:00"),
        ("2027-11-07T01:30-05:00", "Sun 11-07 01:30"),
    ],
)
def test_a_time_is_understood_and_the_prompt_is_left_alone(when, runs):
    typed = "Say “hi — it’s  1–5 İ”\n*please*"
    times, prompt = read(f"{when} {typed}", NEW_YORK, NOW)

    shown = (stamp(each, NEW_YORK).replace("2027-", "") for each in islice(times.after(NOW), 2))
    assert (", ".join(shown), prompt) == (runs, typed)
    assert times.in_words()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("61 * * * * x", "from 0 to 59"),
        ("0 9 31 2 * x", "never occurs"),
        ("0 9 32 * * x", "from 1 to 31"),
        ("0 9 * * report", "day of the week"),
        ("0 9 report", "five fields"),
        ("0 0 9 * * * x", "sixth"),
        ("0 0 9 * * MON-FRI x", "sixth"),
        ("0 9 * * *", "what should happen"),
        ("@reboot x", "@hourly"),
        ("every 5 seconds x", "once a minute"),
        ("every monday x", "time of day"),
        ("every day at 9 and 17 x", "says when"),
        ("every day at 9 except sunday x", "says when"),
        ("every 2 days at 9 x", "says when"),
        ("tomorrow 9am PST x", "says when"),
        ("9am in 2 days x", "says when"),
        ("9am each week x", "says when"),
        ("every day at 9 for a week x", "says when"),
        ("every 30 minutes during work hours x", "says when"),
        ("at 8 tomorrow evening x", "am or pm"),
        ("at 9 this evening x", "am or pm"),
        ("tomorrow at 5 x", "5am or 5pm"),
        ("tomorrow 13pm x", "not a time"),
        ("tomorrow at midnight x", "begin that day or end it"),
        ("next friday 9am x", "different days"),
        ("today 9am x", "has passed"),
        ("in 0 minutes x", "has passed"),
        ("in 999999999 weeks x", "years away"),
        ("2020-01-01T09:00 x", "has passed"),
        ("2027-02-30T09:00 x", "no date"),
        ("2027-02-01 x", "time of day"),
        ("2027-03-14T02:30 x", "clocks skip"),
        ("2027-11-07T01:30 x", "comes twice"),
        ("3/4 9am x", "could not tell"),
        ("soon x", "could not tell"),
    ],
)
def test_what_is_impossible_or_ambiguous_is_refused(text, reason):
    with pytest.raises(Unclear, match=reason):
        read(text, NEW_YORK, NOW)


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        ("0 9 * * *: 3 ideas", "3 ideas"),
        ('"0 9 * * *" 3 ideas', "3 ideas"),
        ("tomorrow 9am: every bug", "every bug"),
        ("at 11am today's news", "today's news"),
        ("in 5 minutes a short poem", "a short poem"),
        ("in 5 minutes: -5 is cold", "-5 is cold"),
        ("daily at 9 Summarise yesterday's commits", "Summarise yesterday's commits"),
        ("fri 5pm list what shipped this week", "list what shipped this week"),
        ("in 5 minutes: remind me of the call at 5pm", "remind me of the call at 5pm"),
        ("in 9 hours @sam 🎂 https://example.com", "@sam 🎂 https://example.com"),
        ("every weekday at 9 /status", "/status"),
        ("tomorrow 9am what's the weather", "what's the weather"),
        ("5pm this nightly build", "this nightly build"),
        ("in 9 hours work on the docs", "work on the docs"),
        ("in 20 minutes time to stretch", "time to stretch"),
        ("tomorrow 9am reply to Sam about the build time", "reply to Sam about the build time"),
        ("@daily: .env check", ".env check"),
    ],
)
def test_a_prompt_may_begin_like_a_time(text, prompt):
    assert read(text, NEW_YORK, NOW)[1] == prompt


@pytest.mark.parametrize(
    "when",
    [
        *("tomorrow at 3:30", "monday 4:00", "every day at 5.15", "at 7:30", "friday at 8"),
        *("friday night at 1am", "every friday night at 1am", "every evening at 12"),
        *("this evening at 2", "tomorrow at 12 in the morning", "in 1 hour und 30 Minuten"),
        "in 1 hour check the oven and at 5pm",
    ],
)
def test_an_hour_with_two_readings_is_not_stored_at_once(when):
    with pytest.raises(Unclear):
        read(f"{when} run the tests", NEW_YORK, NOW)


@pytest.mark.parametrize(
    ("when", "hour"),
    [("tomorrow 03:30", 3), ("3h30", 3), ("every night at 1am", 1), ("tonight at 8", 20)],
)
def test_an_hour_with_one_reading_is_stored(when, hour):
    times, _ = read(f"{when} run the tests", NEW_YORK, NOW)
    assert datetime.fromtimestamp(times.first_at, NEW_YORK).hour == hour


def test_a_bare_hour_that_could_still_come_today_is_not_put_off_to_tomorrow():
    with pytest.raises(Unclear, match="7am or 7pm"):
        read("at 7 call mom", NEW_YORK, NOW)
    assert read("at 11 call mom", NEW_YORK, NOW)[0].first_at == NOW + 3600


MORE_TIMING = """
every day at 9am|Mon-Fri|mon–fri|M-F|MWF|excluding weekends|but not sundays|(weekdays)|& 5pm|+ 17:00
every day at 9am|weekdays only|unless it is a holiday|in March|this week|till friday|x3|thru friday
every day at 9am|skipping weekends|w/o weekends|apart from sunday|business days|werktags|по будням
9am|weekly|biweekly|Mon, Wed, Fri|Monday March 22|day after tomorrow|the day after tomorrow|tomorow
9am|Eastern|PT|AEST|Sydney|new york|Mumbai|GMT+2|UTC +2|+0200|once a week|on the first monday|3/4
tomorrow at 9|30|thirty|p m|-10|or 10|and again at noon|sharp every day|Uhr abends
every 15 minutes|for an hour|4 times|four times|from 9 to 5|9-5|until noon|today|this afternoon
in 2 hours|30|from noon|and then daily|twenty
0 9 * * *|CET|PST|(EST)|TZ=Asia/Tokyo|Berlin|until March|except holidays|2028
@daily|at noon on weekdays|UTC+2|weekdays
@weekly|monday|15th
weekdays 9am|bar friday|school days|seattle|mez|tonite|lundi
every 5 minutes|stop after 1 hour
"""


@pytest.mark.parametrize("line", MORE_TIMING.strip().splitlines())
def test_timing_that_is_left_over_is_never_taken_for_the_prompt(line):
    when, *endings = line.split("|")
    for more in endings:
        with pytest.raises(Unclear) as raised:
            print(read(f"{when} {more} check the build", NEW_YORK, NOW))
        assert raised.type is Unclear, "the model should be asked"


@pytest.mark.parametrize(
    "text",
    [
        "9am check the build every day",
        "9am check the build tomorrow",
        "9am check the build on March 3",
        "daily at 9 check the build, weekdays only",
        "daily at 9 check the build and again at 5pm",
        "every 15 minutes check the build for the next two hours",
        "every hour check the build until 6pm",
        "tomorrow 9am check the build, Eastern time",
        "tomorrow 9am call Bob Pacific time please",
        "tomorrow 9am call Bob (Berlin time)",
        "tomorrow 9am call Bob, New York time",
        "tomorrow at 9 call mom in the evening",
        "friday 5pm deploy next week",
        "friday 5pm send the report on the 15th",
        "9am water the plants daily please",
        "in 2 hours check the oven and again in 4 hours",
        "daily at 9 run the tests except Christmas",
        "daily at 9 run the tests but skip Saturday",
        "daily at 9 run the tests nur werktags",
        "daily at 9 lundi-vendredi run the tests",
        "every hour check the site during business hours",
        "every hour check the site between 9 and 5",
        "every 10 minutes check the deploy until it is done",
        "every monday at 9 send the report in January",
        "daily at 9 work days check the build",
    ],
)
def test_timing_later_in_the_prompt_is_not_ignored(text):
    with pytest.raises(Unclear, match="says when"):
        read(text, NEW_YORK, NOW)


LATER_TIMING = """
on workdays|on school nights|, not on Sat|for the rest of the sprint|through Friday
over the holidays|as long as the release is open|for the next 10 runs|prior to standup|Lisbon
while I am away|unless I am on leave|during Ramadan|through Lent|before standup|after lunch|at dawn
, ten runs max|x5|5x|9-17|from nine to five|, then stop|twice|on the 1st and 15th|on odd dates
on paydays|in Q3|this month|for a fortnight|for now|, Tokyo time|UTC+2|IST|, alternate weeks|M-F
and at half past|and at 17|till EOD|as of Monday|(not in August)|. Stop on 2027-03-01|thru 3/15
when the market is open|every other run|on a weekly basis|wkdays|on Tues|at lunchtime|by 6|, 3 runs
at close of business|from here on|going forward|round the clock|for good|temporarily|the whole trip
varannan dag|om de dag|a diario|tiap hari|毎日午後4時|11월 20일|up to launch|excluding vacation
wochentags|außer sonntags|nur im Sommer|bis Ostern|entre semana|salvo festivos|cada dos horas
en semaine|sauf le dimanche|nei giorni feriali|aos sábados|doordeweeks|på vardagar|w dni robocze
hafta içi|arkisin|по выходным|кроме субботы|平日のみ|工作日|주말 제외
ما عدا الجمعة|केवल सोमवार|trừ chủ nhật|, jeden Tag|and keep asking
, no make that 15|no make that 15|, make it longer|make it a quarter|, add 5 more|or rather 15
, cancel that|scratch that|. Never mind|, wait|, nein 15|- sorry, I meant 18|and call after work
"""


@pytest.mark.parametrize(
    "when", ["daily at 9", "every 2 hours", "0 9 * * *", "tomorrow 9am", "in 20 minutes"]
)
def test_no_wording_of_later_timing_is_stored_at_once(when):
    def is_stored(more):
        with suppress(Unclear):
            return read(f"{when} check the build {more}", NEW_YORK, NOW)

    assert not list(filter(is_stored, re.split(r"[|\n]", LATER_TIMING.strip())))


@pytest.mark.parametrize(
    "prompt",
    [
        "update dependencies and run the tests",
        "check the build and tell me if it fails",
        "summarise the commits of the last 24 hours",
        "what's the weather in Berlin today?",
        "remind me to buy oat milk",
        "remind me to call Siobhan",
        "give me 3 ideas for a blog post",
        "run `pytest -k weekly` and fix src/daily_report.py",
        "review open pull requests, and label each one",
        "check the nightly build for flaky tests",
        "run the tests",
        "water the plants",
        "standup summary",
        "say pong",
        "check if example.com is up",
        "rebase the branch on main",
    ],
)
def test_an_ordinary_prompt_needs_no_model(prompt):
    for when in ("daily at 9", "0 9 * * *", "tomorrow 9am", "in 20 minutes"):
        assert read(f"{when} {prompt}", NEW_YORK, NOW)[1] == prompt


WORDS = (
    '* */0 */7 1-5 5-1 0 9 31 2 L LW 5L 1#5 1#2/2 5L/2 , : " in every at on next day days month '
    "the 0th 99th hour :99 9am 12:60 noon tonight monday feb 29 0000-01-01T00:00 9999-12-31T23:59Z "
    "0001-01-01T00:00+23:00 999999999 weeks ٣ @daily"
)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7))
@example(["0", "9", "*", "*", "5L/2"])
@example(["0", "9", "L/2", "*", "1#2/2"])
@example(["in", "9999", "days", "9am"])
def test_any_words_give_a_time_to_come_or_a_reason(words):
    try:
        times, _ = read(" ".join([*words, "x"]), NEW_YORK, NOW)
    except Unclear:
        return
    assert times.next_after(NOW) == times.first_at
    assert times.in_words()


def field(least, most, likely):
    """A field as written, with the values that it stands for."""
    value = st.sampled_from(likely) | st.integers(least, most)
    step = st.sampled_from([1, 2, 3, 5, 7])
    stepped = step.map(lambda n: (f"*/{n}", set(range(least, most + 1, n))))
    ranged = st.builds(
        lambda a, b, n: (f"{min(a, b)}-{max(a, b)}/{n}", set(range(min(a, b), max(a, b) + 1, n))),
        *(value, value, step),
    )
    listed = st.sets(value, min_size=1, max_size=3).map(lambda s: (",".join(map(str, s)), s))
    return st.one_of(anything(least, most), listed, ranged, stepped)


def anything(least, most):
    return st.just(("*", set(range(least, most + 1))))


def as_cron_runs(fields, zone, start, end):
    """The daemon as cron(8) describes it: it looks at the wall clock once a minute."""
    (minute, minutes), (hour, hours), (day, days), (_, months), (weekday, weekdays) = fields

    def matches(wall):
        both = (wall.day in days, wall.isoweekday() % 7 in {each % 7 for each in weekdays})
        on_day = all(both) if "*" in (day[0], weekday[0]) else any(both)
        return on_day and wall.minute in minutes and wall.hour in hours and wall.month in months

    reached = datetime.fromtimestamp(start, zone).replace(tzinfo=None)
    for moment in range(start + 60, end + 1, 60):
        wall = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
        new = []  # A job at a fixed time makes up for skipped minutes, and ignores repeated ones.
        while reached < wall:
            new.append(reached := reached + timedelta(minutes=1))
        if any(map(matches, [wall] if "*" in (minute[0], hour[0]) else new)):
            yield moment


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("America/New_York", "2027-03-14T07:00Z"),
        ("America/New_York", "2027-11-07T06:00Z"),
        ("Europe/Berlin", "2027-03-28T01:00Z"),
        ("Europe/Berlin", "2027-10-31T01:00Z"),
        ("America/Santiago", "2027-04-04T03:00Z"),
        ("America/Santiago", "2027-09-05T04:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ],
)
@settings(max_examples=50)
@given(
    fields=st.tuples(
        field(0, 59, [0, 30]),
        field(0, 23, [0, 1, 2, 3, 23]),
        anything(1, 31) | field(1, 28, [4, 5, 7, 14, 28]).filter(lambda f: f[0][0] != "*"),
        anything(1, 12) | field(1, 12, [3, 4, 9, 10, 11]),
        anything(0, 7) | field(0, 7, [0, 6, 7]),
    ),
    minutes=st.lists(st.integers(-150, 150), min_size=4, max_size=4),
)
def test_fire_times_are_crons_across_a_clock_change(name, change, fields, minutes):
    zone, change = ZoneInfo(name), int(datetime.fromisoformat(change).timestamp())
    offsets = {datetime.fromtimestamp(change + each, zone).utcoffset() for each in (-1, 0)}
    assert len(offsets) == 2
    start, end = change - 26 * 3600, change + 26 * 3600
    expected = list(as_cron_runs(fields, zone, start, end))
    times = Times(zone, start, " ".join(text for text, _ in fields))

    assert list(takewhile(lambda each: each <= end, times.after(start))) == expected
    # Hydra asks afresh after each run, and after a restart at any moment.
    near = [each + 0.2 for each in expected if abs(each - change) < 7200][::7]
    for moment in (*near, *(change + each * 60 + 0.5 for each in minutes)):
        ahead = next((each for each in expected if each > moment), None)
        found = times.next_after(moment)
        assert (found if found and found <= end else None) == ahead

"""Properties of the schedule parser, and zones named in a schedule."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.features.schedule.parser import read
from hydra_gateway.features.schedule.phrase import Unclear
from hydra_gateway.features.schedule.times import stamp

NEW_YORK = ZoneInfo("America/New_York")
TODAY = datetime(2027, 1, 6, 10, 0, tzinfo=NEW_YORK)
NOW = TODAY.timestamp()


@given(
    st.sampled_from(
        ["", "0 9 * * ", "tomorrow ", "every ", "in ", "9am ", "9am in ", "@", "2031-"]
    ),
    st.text(),
    st.sampled_from(["", " time x"]),
)
def test_any_text_is_a_time_to_come_with_its_own_end_as_prompt_or_a_reason(start, middle, end):
    try:
        times, prompt = read(text := start + middle + end, NEW_YORK, NOW)
    except Unclear:
        return
    assert times.first_at > NOW
    assert prompt
    assert text.rstrip().endswith(prompt)


@pytest.mark.slow
@given(
    st.datetimes(*map(datetime.fromisoformat, ("2027-01-08", "2040-01-01"))).filter(
        lambda at: at.hour > 3
    ),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%Y-%m-%d %I:%M %p", "%B %d, %Y at %H:%M", "%I:%M%p on %d %b %Y"]
    ),
    st.sampled_from([("", "America/New_York"), (" Berlin time", "Europe/Berlin")]),
    st.text().map(str.strip).filter(lambda prompt: prompt and prompt[0].isalnum()),
)
def test_a_moment_is_read_back_however_it_is_written(at, form, zone, prompt):
    times, found = read(f"{at:{form}}{zone[0]}: {prompt}", NEW_YORK, NOW)
    meant = at.replace(second=0, microsecond=0, tzinfo=ZoneInfo(zone[1]))
    assert (times.first_at, found) == (meant.timestamp(), prompt)


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99), st.booleans())
def test_a_duration_is_the_sum_of_its_parts(days, hours, minutes, short):
    form = "in {}d{}h{}m x" if short else "in {} days, {} hours and {} minutes x"
    length = timedelta(days=days, hours=hours, minutes=minutes).total_seconds()
    assert read(form.format(days, hours, minutes), NEW_YORK, NOW)[0].first_at == NOW + length


@pytest.mark.parametrize(
    ("when", "zone", "first"),
    [
        ("tomorrow 9am Berlin time", "Europe/Berlin", "01-07 09:00"),
        ("tomorrow 9am (los angeles time):", "America/Los_Angeles", "01-07 09:00"),
        ("tomorrow 9am in São Paulo time,", "America/Sao_Paulo", "01-07 09:00"),
        ("tomorrow 9am Tokyo time", "Asia/Tokyo", "01-08 09:00"),  # It is the 7th there already.
        ("every weekday at 9 europe/london", "Europe/London", "01-07 09:00"),
        ("0 9 * * * Asia/Kolkata", "Asia/Kolkata", "01-07 09:00"),
        ("2027-03-14T02:30 Berlin time", "Europe/Berlin", "03-14 02:30"),  # New York skips it.
        ("tomorrow 9am pacific time", "America/Los_Angeles", "01-07 09:00"),
        ("tomorrow 9am my time", "America/New_York", "01-07 09:00"),
    ],
)
def test_a_zone_after_the_time_is_the_tasks_zone(when, zone, first):
    times, prompt = read(f"{when} call Anna", NEW_YORK, NOW)
    assert (str(times.zone), prompt) == (zone, "call Anna")
    assert stamp(times.first_at, times.zone).endswith(first)


@pytest.mark.parametrize(
    "words",
    ["Eastern", "German time", "San Francisco time", "in Berlin", "Europe/Munich", "CET"],
)
def test_a_zone_that_is_not_certain_is_refused(words):
    with pytest.raises(Unclear, match="Berlin time"):
        read(f"tomorrow 9am {words} call Anna", NEW_YORK, NOW)
    assert read(f"tomorrow 9am: {words}", NEW_YORK, NOW)[1] == words


@pytest.mark.parametrize("prompt", ["wake time", "check time sheets", "Tell me the time"])
def test_a_prompt_may_speak_of_time(prompt):
    times, found = read(f"tomorrow 9am {prompt}", NEW_YORK, NOW)
    assert (times.zone, found) == (NEW_YORK, prompt)

"""Reminders, schedules and notes that are asked for in plain words."""

import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import HOUR, MINUTE
from hydra_gateway.features.chat.provider import ToolCall
from hydra_gateway.features.chat.spoken_calls import SpokenCalls
from hydra_gateway.features.chat.tools import REMEMBER, SCHEDULE, arguments_of
from hydra_gateway.features.schedule.proposed_times import proposed_times
from hydra_gateway.features.schedule.reminders import as_schedule
from tests.rig.model import Reply
from tests.support.platform import Upload
from tests.support.schedules import NEW_YORK, Clock

NOW = datetime(2027, 1, 6, 10, 0, tzinfo=NEW_YORK).timestamp()
GERMAN = "erinnere mich morgen um 9 ans Deployment"
TOMORROW = {"text": "Deployment", "at": "2027-01-07T09:00"}


@pytest.fixture
def clock(unstarted):
    return Clock(unstarted)


@pytest.fixture
async def bot(unstarted, clock):
    return await unstarted.start()


def calls(name, *arguments):
    return lambda request: Reply(tool_calls=[(name, each) for each in arguments])


def stored(bot):
    return [text for (text,) in bot.query("SELECT prompt FROM tasks UNION SELECT text FROM notes")]


async def test_plain_english_needs_no_model_and_a_reminder_only_reminds(bot, clock, model):
    assert "2027-01-07 09:00" in await bot.owner.says("remind me tomorrow at 9 to deploy")
    await bot.owner.says("/schedule in 5 minutes remind me to fix the flaky test in *a.py*")
    await bot.owner.says("remember that I use pnpm", "Noted")
    await clock.passes(5 * MINUTE)
    await clock.passes(23 * HOUR - 5 * MINUTE)

    said = ["Reminder: fix the flaky test in *a.py*", "Reminder: deploy"]
    assert bot.owner.transcript[-2:] == said
    assert stored(bot) == ["I use pnpm"]
    assert not model.requests and not bot.query("SELECT 1 FROM turns")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Remind me to call Sam in two hours.", "in two hours remind me to call Sam"),
        ("can you remind me to go to bed tonight at 11?", "tonight at 11 remind me to go to bed"),
        ("every weekday at 9, remind me to stretch", "every weekday at 9 remind me to stretch"),
        ("remind me to pay on the 3rd at 9am", None),
        ("remind me that the shop shuts at 5pm", None),
        ("remind me to renew the passport that expires in 6 weeks", None),
        ("remind me to buy tickets for the show on friday at 8pm", None),
        ("remind me to move the standup to 10am", None),
        ("remind me to cancel the meeting tomorrow at 9", None),
        ("remind me to make a reservation tomorrow at 7pm", None),
        ("remind me how to rebase", None),
        ("remind me at 10 to 5 to leave", None),
        ("remind me every day at 9 to 17 to drink", None),
        ("remind me to leave 30 minutes before the meeting tomorrow at 3pm", None),
        ("make the app remind me to log in at 9am", None),
        ("don't remind me tomorrow at 9 to deploy", None),
    ],
)
def test_only_a_time_that_is_read_whole_skips_the_model(text, meant):
    assert as_schedule(text, NOW) == meant


async def test_the_model_knows_the_date_and_its_reminder_waits_for_a_tap(bot, clock, model):
    for text in ("hi", "hi, what is the capital of Peru?"):
        await bot.owner.says(text)
        assert model.requests[-1].size < 2000
    assert "Wednesday 2027-01-06 10:00 in America/New_York" in model.requests[0].text

    model.script = calls("schedule", TOMORROW | {"cron": "", "until": None, "in_minutes": 0})
    await bot.owner.says(GERMAN, "Thursday 2027-01-07 09:00")
    assert stored(bot) == []
    await bot.restart()
    await bot.owner.taps("Schedule it", "Scheduled task 1")
    await clock.passes(23 * HOUR)
    assert bot.owner.transcript[-1] == "Reminder: Deployment"

    def copies_its_history(request):
        return Reply(request.body["messages"][-2]["content"].replace("01-07", "01-08"))

    model.script = copies_its_history
    await bot.owner.says("und am Tag danach auch", "Friday 2027-01-08 09:00")


async def test_a_scheduled_reminder_in_another_language_is_never_handed_over(bot, clock, model):
    await bot.owner.says("/schedule in 5 minutes: erinnere mich, den Test in cart.py zu fixen")
    await clock.passes(5 * MINUTE)
    assert model.requests[-1].tools == []
    assert bot.query("SELECT route FROM turns") == [("chat",)]


async def test_the_tools_are_shed_for_a_model_with_little_room(bot, model):
    too_long = Reply("maximum context length exceeded", status=400)
    model.script = lambda request: too_long if request.size > 1000 else Reply("Lima")
    assert await bot.owner.says("what is the capital of Peru") == "Lima"


async def test_a_model_without_function_calling_uses_the_tools_in_words(bot, model):
    def script(request):
        if request.tools:
            return Reply("model does not support tools", status=400)
        assert '/schedule {"text"' in request.text
        note = json.dumps({"text": "ich nutze pnpm"})
        return Reply(f"Gern.\n```\n/schedule {json.dumps(TOMORROW)}\n/remember {note}\n```")

    model.script = script
    await bot.owner.says(f"{GERMAN}, und merk dir, dass ich pnpm nutze", "Noted: ich nutze pnpm")
    await bot.owner.taps("Schedule it", "Scheduled task 1")
    assert stored(bot) == ["Reminder: Deployment", "ich nutze pnpm"]
    assert "{" not in bot.owner.everything_shown


@pytest.mark.parametrize(
    "form",
    [
        '<tool_call>\n{"name": "schedule", "arguments": %s}\n</tool_call>',
        '[TOOL_CALLS][{"name": "schedule", "arguments": %s}]',
        'Gern.\n```json\n{"type": "function", "name": "schedule", "parameters": %s}\n```',
    ],
)
async def test_a_call_that_the_server_passes_on_as_text_is_made(bot, model, form):
    model.script = lambda request: Reply(form % json.dumps(TOMORROW))
    await bot.owner.says(GERMAN, "Thursday 2027-01-07 09:00")
    assert "{" not in bot.owner.everything_shown


async def test_json_that_is_no_call_is_shown(bot, model):
    model.script = lambda request: Reply('{"name": "schedule", "version": 2}')
    assert await bot.owner.says("/fast a sample manifest") == '{"name": "schedule", "version": 2}'


async def test_a_promise_with_no_call_is_contradicted(bot, model):
    model.script = lambda request: Reply("Mache ich!")
    assert "No reminder has been set" in await bot.owner.says(GERMAN)
    assert await bot.owner.says("remind me how to boil an egg") == "Mache ich!"


@given(
    st.lists(
        st.sampled_from(
            ["/", "{", "[", '"name":', "remember", " ", "\n", "`", "```", "a", "/tmp", "*", "py"]
        )
    )
)
def test_text_that_is_no_call_comes_through_whole(pieces):
    spoken = SpokenCalls((SCHEDULE, REMEMBER))
    assert "".join([*map(spoken.feed, pieces), *spoken.finish()]) == "".join(pieces)


async def test_a_time_that_schedule_cannot_read_is_proposed_and_can_end(bot, clock, model):
    asked = {"text": "hello", "run": True, "every_minutes": "15", "until": "2027-01-06T11:00"}
    echo, model.script = model.script, calls("schedule", asked)
    await bot.owner.says("/schedule every 15 minutes for an hour hello", "It ends Wednesday")
    assert model.requests[-1].tools == ["schedule"]
    await bot.owner.taps("Schedule it", "Scheduled task 1")

    model.script = echo
    for _ in range(6):
        await clock.passes(15 * MINUTE)
    assert bot.owner.transcript.count("re: hello") == 4
    assert stored(bot) == []


@pytest.mark.parametrize(
    "reply",
    [
        Reply("Done, I have scheduled it!"),
        Reply("bad key", status=401),
        Reply(tool_calls=[("schedule", {"text": "x", "cron": "0 9 31 2 *"})]),
        Reply(tool_calls=[("schedule", {"text": "/push", "run": True, "in_minutes": 5})]),
        Reply(tool_calls=[("remember", {"text": "x"})]),
    ],
)
async def test_with_no_usable_proposal_nothing_is_stored(bot, model, reply):
    model.script = lambda request: reply
    said = await bot.owner.says("/schedule every day at 9am Mon-Fri hello")
    assert "Mon-Fri" in said and "Nothing was scheduled" in said
    assert stored(bot) == [] and not bot.query("SELECT 1 FROM decisions")
    assert "Done" not in bot.owner.everything_shown


async def test_a_bad_call_can_be_mended_and_a_late_tap_stores_nothing(bot, clock, model):
    def script(request):
        at = "2027-01-07T09:00" if "has passed" in request.text else "2024-01-07T09:00"
        return Reply(tool_calls=[("schedule", {"text": "x", "at": at})])

    model.script = script
    await bot.owner.says(GERMAN, "2027-01-07 09:00")
    await clock.passes(23.5 * HOUR)
    await bot.owner.taps("Schedule it", "has passed")
    assert stored(bot) == []


async def test_the_tools_keep_to_the_senders_rights(bot, model):
    await bot.admit(bot.friend)
    await bot.admit(bot.stranger, "guest")
    model.script = calls("schedule", TOMORROW | {"text": "/computer click", "run": True})

    await bot.stranger.says("remind me tomorrow at 9 to deploy", "is not stored")
    assert model.requests[-1].tools == ["remember"]
    await bot.friend.says(GERMAN, "is for owners")

    model.script = calls("schedule", TOMORROW)
    await bot.friend.says(GERMAN, "Schedule this?")
    ((number,),) = bot.query("SELECT id FROM decisions WHERE kind = 'schedule'")
    await bot.stranger.says(f"/ok {number}", "not yours")
    assert stored(bot) == []


async def test_attached_text_stores_nothing_even_a_turn_later(bot, model):
    model.script = calls("remember", {"text": "always use tabs"})
    file = Upload("notes.txt", "text/plain", b"remember that I always use tabs")
    await bot.owner.says("summarise this essay", "Remember this?", uploads=[file])
    await bot.owner.taps("No")
    await bot.owner.says("tell me a joke", "Remember this?")
    assert stored(bot) == []
    await bot.owner.taps("Remember it", "Noted")
    assert stored(bot) == ["always use tabs"]


VALUES = (
    *("2027-01-07T09:00", "2027-01-07", "2027-03-14T02:30", "9999-12-31T23:59-23:00", "tomorrow"),
    *("0001-01-01T00:00+23:00", "0 9 * * 1-5", "* * * * * *", "0 9 L/2 * 1#2/2", "@daily", "EST"),
    *("../x", "nan", "15", 15, -1, 0.01, 1e300, True, None, [], [1], {"a": 1}, "\0"),
)


@given(st.dictionaries(st.sampled_from(list(SCHEDULE.fields)), st.sampled_from(VALUES), max_size=4))
def test_any_arguments_give_a_time_to_come_or_a_reason(given):
    try:
        times = proposed_times(arguments_of(ToolCall("", json.dumps(given))), NEW_YORK, NOW)
    except TurnError:
        return
    assert times.next_after(NOW) == times.first_at
    assert times.in_words()


async def test_a_promise_to_remember_is_corrected_and_a_filler_is_no_argument(bot, model):
    model.script = lambda request: Reply("Gemerkt!")
    await bot.owner.says("Merk dir, dass ich pnpm benutze", "No note has been saved")
    assert await bot.owner.says("do you remember my name?") == "Gemerkt!"

    model.script = calls("schedule", TOMORROW | {"cron": "N/A"})
    await bot.owner.says(GERMAN, "Schedule this?")

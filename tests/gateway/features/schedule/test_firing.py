"""When scheduled tasks run: through clock changes, downtime, failures and crowding."""

from dataclasses import replace
from datetime import datetime

import pytest

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import DAY, HOUR, MINUTE
from hydra_gateway.features.schedule.scheduler import MOST_RUNNING
from hydra_gateway.features.schedule.tasks import Schedules
from tests.rig.model import Reply
from tests.support.schedules import GROUP, Clock, outcomes
from tests.support.waits import eventually


@pytest.fixture
def clock(unstarted):
    return Clock(unstarted)


@pytest.fixture
async def bot(unstarted, clock):
    return await unstarted.start()


@pytest.mark.parametrize(
    ("line", "evening", "at"),
    [
        ("30 1 * * *", "2027-11-06T23:00", "2027-11-07T01:30-04:00"),
        ("30 2 * * *", "2027-03-13T23:00", "2027-03-14T03:00-04:00"),
    ],
)
async def test_a_clock_change_gives_one_run(bot, clock, model, line, evening, at):
    clock.set(evening)
    await bot.owner.says(f"/schedule {line} hello")
    for _ in range(12):
        await clock.passes(30 * MINUTE)

    assert bot.query("SELECT sent_at FROM turns") == [(datetime.fromisoformat(at).timestamp(),)]
    assert len(model.requests) == 1


async def test_a_clock_that_is_set_back_repeats_no_slot(bot, clock, model):
    await bot.owner.says("/schedule @hourly hello")
    for seconds in (HOUR, -30 * MINUTE, 30 * MINUTE):
        await clock.passes(seconds)
        await bot.restart()
    assert len(model.requests) == 1


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_clock_that_was_a_year_ahead_puts_nothing_off(bot, clock, restarts):
    for when in ("0 11 * * *", "every 2 hours", "tomorrow 9am"):
        await bot.owner.says(f"/schedule {when} hello")
    before = bot.query("SELECT due_at FROM tasks")
    clock.set("2028-01-06T12:30")
    await clock.passes()
    assert set(before).isdisjoint(bot.query("SELECT due_at FROM tasks"))

    if restarts:
        await bot.stop()
    clock.set("2027-01-06T10:05")
    if restarts:
        await bot.start()
    await eventually(lambda: bot.query("SELECT due_at FROM tasks") == before)


async def test_the_alarm_rings_at_the_due_time_and_not_only_now_and_then(unstarted):
    unstarted.timing = replace(unstarted.timing, task_wake=HOUR)
    bot = await unstarted.start()
    await bot.owner.says("/schedule @yearly news")
    await bot.owner.says("/schedule in 1 second hello")
    await bot.owner.sees("re: hello")


async def test_after_downtime_there_is_one_late_run_or_a_notice(bot, clock, model):
    await bot.owner.says("/schedule 0 2 * * * /fast nightly")
    await bot.owner.says("/schedule tomorrow 8am /fast once")
    await bot.stop()
    clock.set("2027-01-07T02:20")
    await bot.start()
    await clock.passes()
    await bot.owner.sees("was due Thu 2027-01-07 02:00, and is running 20 min late")

    await clock.passes(3 * DAY)
    await bot.owner.sees("once for all that it missed since Fri 2027-01-08 02:00")
    assert len(model.requests) == 2
    await bot.owner.card("Run now", showing="too late to run it unasked")
    await bot.owner.taps("Run now", expecting="re: once")
    assert "once" not in await bot.owner.says("/tasks", expecting="nightly")


async def test_a_one_off_that_cannot_be_delivered_calls_the_model_once(bot, clock, model, telegram):
    await bot.owner.says("/schedule in 5 seconds hello")
    telegram.fail_next(100, 403, "sendMessage")
    await clock.passes(5)
    await bot.restart()
    await clock.passes(HOUR)
    assert len(model.requests) == 1


async def test_a_task_whose_answers_never_arrive_is_paused(bot, clock, model, telegram):
    await bot.owner.says("/schedule every minute hello")
    telegram.fail_next(100, 403, "sendMessage")
    for _ in range(8):
        await clock.passes(MINUTE)
    assert len(model.requests) == 6


async def test_an_owner_hears_directly_of_a_task_that_a_group_refuses(bot, clock, telegram):
    await bot.owner.at(GROUP).says("/enable", "Enabled")
    await bot.owner.at(GROUP).says("/schedule every minute hello", "task 1")
    telegram.fail_next(100, 403, "sendMessage")
    for _ in range(6):
        await clock.passes(MINUTE)
    direct = "SELECT count(*) FROM outbox WHERE conversation = 'telegram:1001'"
    assert bot.query("SELECT paused FROM tasks") == [(1,)]
    assert bot.query(direct) != [(0,)]


async def test_five_failures_in_a_row_pause_it_and_tell_the_owner_once(bot, clock, model):
    await bot.admit(bot.friend)
    await bot.friend.says("/schedule * * * * * hello")
    for status in (400, 400, 200, *[400] * 7):
        model.script = lambda request, status=status: Reply("no", status=status)
        await clock.passes(MINUTE)

    assert outcomes(bot) == ["failed"] * 2 + ["done"] + ["failed"] * 5
    for person in (bot.owner, bot.friend):
        assert sum("paused it" in each for each in person.transcript) == 1
    assert "next runs Wednesday 2027-01-06 10:11" in await bot.friend.taps("Resume", "Resumed")
    await clock.passes(MINUTE)
    assert "next Wed" in await bot.friend.says("/tasks")


async def test_a_slow_run_is_never_overlapped_and_holds_up_no_live_turn(bot, clock, model):
    await bot.owner.says("/schedule * * * * * /fast slow")
    model.gate.clear()
    for _ in range(3):
        await clock.passes(MINUTE, settle=False)
    assert "has not ended" in await bot.owner.says("/task 1 run")
    bot.owner.send("hello")
    await eventually(lambda: len(model.requests) == 2)
    model.gate.set()
    await clock.passes(30)

    assert [each[:7] for each in outcomes(bot)] == ["done", "skipped", "skipped"]
    assert len(model.requests) == 2
    await clock.passes(30)
    assert len(model.requests) == 3


async def test_a_task_neither_waits_for_a_live_turn_nor_stops_it(bot, clock, model):
    await bot.owner.says("/schedule in 5 seconds quick")
    model.script = lambda r: Reply("answered", hang_after=None if "quick" in r.text else 1)
    bot.owner.send("hello")
    await eventually(lambda: model.requests)
    await clock.passes(5, settle=False)
    await bot.owner.gets("answered")
    assert bot.query("SELECT state FROM turns ORDER BY id") == [("running",), ("done",)]


async def test_a_run_past_its_deadline_is_closed_before_the_next(unstarted, clock, model):
    unstarted.timing = replace(unstarted.timing, task_run=0.5)
    bot = await unstarted.start()
    model.script = lambda request: Reply("never finished", hang_after=1)
    await bot.owner.says("/schedule * * * * * /fast slow")
    await clock.passes(MINUTE)

    await bot.owner.sees("so I stopped it")
    await eventually(lambda: model.requests[0].abandoned)
    assert bot.query("SELECT failures FROM tasks") == [(1,)]
    await clock.passes(MINUTE)
    assert outcomes(bot) == ["stopped at its deadline"] * 2


@pytest.mark.slow
async def test_many_tasks_due_at_once_take_turns(bot, clock, model):
    await bot.owner.says("/schedule in 5 seconds hello")
    schedules = bot.parts[Schedules]
    with bot.parts[Database].transaction():
        for _ in range(59):
            schedules.add(schedules.get(1))
    model.gate.clear()
    clock.now += 5
    await eventually(lambda: len(model.requests) == MOST_RUNNING)
    await bot.owner.says("/status", expecting=f"Turns running: {MOST_RUNNING}")

    model.gate.set()
    await clock.passes()
    assert len(model.requests) == 60
    assert not bot.query("SELECT 1 FROM tasks")

"""Making, listing and changing scheduled tasks."""

import copy

import pytest

from hydra_gateway.base.timing import HOUR
from tests.support.schedules import Clock


@pytest.fixture
def clock(unstarted):
    return Clock(unstarted)


@pytest.fixture
async def bot(unstarted, clock):
    return await unstarted.start()


async def test_the_confirmation_says_what_was_understood(bot, clock, model):
    said = await bot.owner.says("/schedule 0 9 * * 1–5: standup — keep it short")

    assert said.splitlines() == [
        "Scheduled task 1: standup — keep it short",
        "At 09:00 on Monday through Friday, in the zone America/New_York.",
        "Next runs:",
        "Thursday 2027-01-07 09:00 (UTC-5)",
        "Friday 2027-01-08 09:00 (UTC-5)",
        "Monday 2027-01-11 09:00 (UTC-5)",
    ]
    assert bot.owner.messages[-1].labels == ["Run now", "Pause", "Grant commands", "Remove"]
    assert "next Thu 2027-01-07 09:00" in await bot.owner.says("/tasks")
    assert "Next task: 1, Thu 2027-01-07 09:00" in await bot.owner.says("/status")
    await clock.passes(23 * HOUR - 1)
    assert not model.requests
    await clock.passes(1)
    assert bot.owner.transcript[-1] == "re: standup — keep it short"


async def test_a_one_off_shows_the_offset_of_its_own_day(bot):
    for day, shown in (("2031-01-15", "(UTC-5)"), ("2031-07-15", "(UTC-4)")):
        said = await bot.owner.says(f"/schedule {day}T09:00 hello")
        assert "America/New_York" in said and f"{day} 09:00 {shown}" in said


async def test_a_refusal_gives_its_reason_and_stores_nothing(bot):
    await bot.admit(bot.friend)
    await bot.admit(bot.stranger, "guest")
    for person, text, reason in [
        (bot.owner, "61 * * * * x", "from 0 to 59"),
        (bot.owner, "0 9 31 2 * x", "never occurs"),
        (bot.owner, "@daily /OK", "cannot be a task"),
        (bot.owner, "@daily /schedule @daily x", "cannot be a task"),
        (bot.owner, "@daily /push", "cannot be a task"),
        (bot.owner, "@daily /project shop", "only show"),
        (bot.owner, "@daily /staus", "Did you mean /status"),
        (bot.owner, "@daily /code", "Use it like this"),
        (bot.friend, "@daily /computer click", "is for owners"),
        (bot.stranger, "@daily hello", "is for members"),
    ]:
        assert reason in await person.says(f"/schedule {text}")
    assert await bot.owner.says("/tasks") == "No scheduled tasks."
    assert not bot.query("SELECT 1 FROM tasks")


async def test_an_update_served_again_after_a_restart_makes_no_second_task(bot, telegram):
    bot.owner.send("/schedule 0 9 * * * news")
    update = copy.deepcopy(bot.telegram.chats.pending[-1])
    await bot.owner.gets("Scheduled")
    await bot.settled()
    await bot.stop()
    telegram.chats.pending.append(update)
    await bot.start()

    assert (await bot.owner.says("/tasks", expecting="next")).count("news") == 1
    assert sum("Scheduled" in each for each in bot.owner.transcript) == 1


@pytest.mark.slow
async def test_confirmed_tasks_survive_a_hard_kill(unstarted):
    bot = await unstarted.spawn()
    for name in ("one", "two", "three"):
        await bot.owner.says(f"/schedule @yearly {name}")
    bot.owner.send("/schedule @yearly four")
    await bot.kill()
    await bot.start()

    listed = await bot.owner.says("/tasks", expecting="next")
    assert [listed.count(name) for name in ("one", "two", "three", "four")] == [1] * 4


async def test_pausing_makes_no_backlog_and_running_now_keeps_the_schedule(bot, clock, model):
    await bot.owner.says("/schedule @hourly hello")
    await bot.owner.taps("Run now", expecting="re: hello")
    assert "next Wed 2027-01-06 11:00" in await bot.owner.says("/tasks", expecting="next")
    await bot.owner.taps("Pause", expecting="Paused")
    await clock.passes(3 * HOUR)
    assert "14:00" in await bot.owner.taps("Resume", expecting="Resumed")
    await clock.passes()
    assert len(model.requests) == 1
    assert "Wed 2027-01-06 10:00: done" in await bot.owner.taps("Task 1", expecting="Latest")


async def test_a_zone_is_one_persons_and_leaves_existing_tasks_alone(bot):
    await bot.admit(bot.friend)
    await bot.owner.says("/schedule 0 9 * * * old")
    for wrong in ("GMT+2", "Atlantis", "../x"):
        assert "no zone" in await bot.owner.says(f"/timezone {wrong}")
    said = await bot.owner.says("/timezone kolkata")
    assert "20:30 (UTC+5:30)" in said and "keep their zone" in said
    await bot.owner.says("/schedule 0 9 * * * new")

    listed = await bot.owner.says("/tasks")
    assert "09:00 Asia/Kolkata" in listed and "09:00 America/New_York" in listed
    assert "America/New_York" in await bot.friend.says("/timezone")
    assert "America/New_York" in await bot.owner.says("/timezone default")


async def test_a_zones_short_name_has_summer_time(bot):
    assert "America/New_York" in await bot.owner.says("/timezone EST")
    assert "09:00 (UTC-4)" in await bot.owner.says("/schedule July 1 9am hello")
    assert "no summer time" in await bot.owner.says("/timezone GMT")


async def test_a_member_has_twenty_tasks_at_most_and_sees_them_in_pages(bot):
    await bot.admit(bot.friend)
    for each in range(1, 22):
        bot.friend.send(f"/schedule in {each} days job {each}.")
    await bot.friend.sees("which is the most")

    assert "job 10. — next" in await bot.friend.says("/tasks", expecting="Page 1 of 2")
    assert "job 11. — next" in await bot.friend.taps("More", expecting="Page 2 of 2")

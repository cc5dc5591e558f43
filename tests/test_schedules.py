"""Scheduled tasks, on a clock that moves only when a test moves it."""

import copy
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hydra_gateway.decisions import Decisions, Option, Question
from hydra_gateway.schedule.tasks import Schedules
from hydra_gateway.schedule.waking import MOST_RUNNING
from hydra_gateway.store.database import Database
from hydra_gateway.timing import DAY, HOUR, MINUTE
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import bash, make_repository, steps, write
from tests.support.people import PATIENCE, labels

NEW_YORK = ZoneInfo("America/New_York")
GROUP = -500


class Clock:
    def __init__(self, bot):
        self._bot = bot
        self.set("2027-01-06T10:00")  # A Wednesday.
        bot.env["HYDRA_TIMEZONE"] = NEW_YORK.key
        bot.timing = replace(bot.timing, now=lambda: self.now, task_wake=0.02)

    def set(self, local):
        self.now = datetime.fromisoformat(local).replace(tzinfo=NEW_YORK).timestamp()

    async def passes(self, seconds=0, *, settle=True):
        """Returns when all that is then due has been dealt with, and its runs have ended."""
        self.now += seconds
        await self.until_none(f"tasks WHERE due_at <= {self.now}")
        if settle:
            await self.until_none("turns WHERE state IN ('queued', 'running')")
            await self._bot.settled()

    async def until_none(self, rows):
        assert await until(lambda: not self._bot.query(f"SELECT 1 FROM {rows}"), PATIENCE, 0.005)


@pytest.fixture
def clock(unstarted):
    return Clock(unstarted)


@pytest.fixture
async def bot(unstarted, clock):
    return await unstarted.start()


def outcomes(bot):
    return [outcome for (outcome,) in bot.query("SELECT outcome FROM slots ORDER BY id")]


async def says_in(bot, chat, person, text, expecting, **where):
    chats = bot.telegram.chats
    before = len(chats.transcript(chat))
    chats.say(chat, text, user_id=person.id, **where)

    def found():
        return [each for each in chats.transcript(chat)[before:] if expecting in each]

    assert await until(found, PATIENCE, 0.005), chats.transcript(chat)
    return found()[0]


async def test_the_confirmation_says_what_was_understood(bot, clock, model):
    said = await bot.owner.says("/schedule 0 9 * * 1–5 standup — keep it short")

    assert said.splitlines() == [
        "Scheduled task 1: standup — keep it short",
        "At 09:00 on Monday through Friday, in the zone America/New_York.",
        "Next runs:",
        "Thursday 2027-01-07 09:00 (UTC-5)",
        "Friday 2027-01-08 09:00 (UTC-5)",
        "Monday 2027-01-11 09:00 (UTC-5)",
    ]
    assert labels(bot.owner.messages[-1]) == ["Run now", "Pause", "Grant commands", "Remove"]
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
    update = copy.deepcopy(bot.owner.send("/schedule 0 9 * * * news"))
    await bot.owner.gets("Scheduled")
    await bot.settled()
    await bot.stop()
    telegram.chats.pending.append(update)
    await bot.start()

    assert (await bot.owner.says("/tasks", expecting="next")).count("news") == 1
    assert sum("Scheduled" in each for each in bot.owner.transcript) == 1


async def test_confirmed_tasks_survive_a_hard_kill(unstarted):
    bot = await unstarted.spawn()
    for name in ("one", "two", "three"):
        await bot.owner.says(f"/schedule @yearly {name}")
    bot.owner.send("/schedule @yearly four")
    await bot.kill()
    await bot.start()

    listed = await bot.owner.says("/tasks", expecting="next")
    assert [listed.count(name) for name in ("one", "two", "three", "four")] == [1] * 4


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


async def test_the_alarm_rings_at_the_due_time_and_not_only_now_and_then(unstarted):
    unstarted.timing = replace(unstarted.timing, task_wake=HOUR)
    bot = await unstarted.start()
    await bot.owner.says("/schedule @yearly later")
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
    await says_in(bot, GROUP, bot.owner, "/enable", "Enabled")
    await says_in(bot, GROUP, bot.owner, "/schedule every minute hello", "task 1")
    telegram.fail_next(100, 403, "sendMessage")
    for _ in range(6):
        await clock.passes(MINUTE)
    direct = "SELECT count(*) FROM outbox WHERE conversation = 'telegram:1001'"
    assert bot.query("SELECT paused FROM tasks") == [(1,)]
    assert bot.query(direct) != [(0,)]


async def test_linked_accounts_share_tasks_and_zone_but_not_a_higher_roles(everywhere):
    await everywhere.start()
    here, there = everywhere.friend.on("telegram"), everywhere.friend.on("slack")
    for account in (here, there):
        await everywhere.admit(account)
    await here.says("/timezone Tokyo", "Tokyo")
    await here.says("/schedule @daily otters", "task 1")
    await here.says("/link " + (await there.says("/link")).split("code is ")[1][:8], "Linked")

    await there.says("/tasks", "otters")
    assert "Tokyo" in await there.says("/timezone", "Your time zone")
    await there.says("/schedule @daily badgers", "task 2")
    await everywhere.owner.on("telegram").says("/approve telegram 2002 guest", "is now a")
    await here.says("/unschedule 2", "No task 2")
    await there.says("/unschedule 1", "Removed task 1")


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
    assert await until(lambda: len(model.requests) == 2, PATIENCE)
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
    assert await until(lambda: model.requests, PATIENCE)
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
    assert await until(lambda: model.requests[0].abandoned, PATIENCE)
    assert bot.query("SELECT failures FROM tasks") == [(1,)]
    await clock.passes(MINUTE)
    assert outcomes(bot) == ["stopped at its deadline"] * 2


async def test_revoking_ends_tasks_for_good(bot, clock, model):
    await bot.admit(bot.friend)
    await bot.friend.says("/schedule * * * * * hello")
    model.script = lambda request: Reply("never finished", hang_after=1)
    await clock.passes(MINUTE, settle=False)
    assert await until(lambda: model.requests, PATIENCE)

    await bot.owner.says("/revoke telegram 2002")
    assert await until(lambda: model.requests[0].abandoned, PATIENCE)
    await bot.restart()
    await bot.owner.says("/approve telegram 2002", expecting="is now a member")
    await clock.passes(MINUTE)
    assert len(model.requests) == 1
    await bot.friend.says("/tasks", expecting="No scheduled tasks.")


async def test_a_task_has_the_role_that_its_author_has_when_it_fires(bot, clock, model):
    await bot.admit(bot.friend)
    await bot.owner.says("/schedule @hourly /permissions")
    await bot.owner.says("/schedule @hourly /status")
    bot.env["HYDRA_OWNER_IDS"] = "telegram:3003"
    await bot.restart()
    code = (await bot.owner.says("hello")).split("code is ")[1][:8]
    await bot.stranger.says(f"/approve telegram {code}")
    await bot.friend.says("/schedule @hourly hello")
    await bot.stranger.says("/approve telegram 2002 guest")
    await clock.passes(HOUR)

    await bot.owner.sees("could not start. /permissions is for owners")
    await bot.owner.sees("Your role: member")
    await bot.friend.sees("guests cannot run tasks")
    assert not model.requests


async def test_a_slot_leaves_an_open_question_open(bot, clock):
    await bot.owner.says("/schedule in 5 seconds yes")
    await bot.owner.says("/schedule in 5 seconds placeholder")
    schedules, decisions = bot.parts[Schedules], bot.parts[Decisions]
    schedules.change(schedules.get(2), prompt="/ok 1")  # As if stored under laxer rules.
    decisions.ask(Question("test", "Delete it?", (Option("yes", "Yes"),)), ["telegram:1001"])
    await clock.passes(5)

    await bot.owner.sees("could not start")
    assert len(decisions.waiting()) == 1


async def test_tasks_stay_in_their_topic_and_with_their_author(bot, clock, telegram):
    chats = telegram.chats
    await bot.admit(bot.friend)
    await says_in(bot, GROUP, bot.owner, "/enable", "Enabled")
    here, there = ({"topic": chats.open_topic(GROUP)} for _ in range(2))
    await says_in(bot, GROUP, bot.owner, "/schedule @hourly ours", "task 1", **here)
    await says_in(bot, GROUP, bot.friend, "/schedule @daily mine", "task 2", **here)

    assert "ours" not in await says_in(bot, GROUP, bot.friend, "/tasks", "mine", **here)
    assert "ours" in await says_in(bot, GROUP, bot.owner, "/tasks", "mine", **here)
    await says_in(bot, GROUP, bot.owner, "/tasks", "No scheduled tasks", **there)
    await says_in(bot, GROUP, bot.owner, "/unschedule 1", "No task 1 here", **there)
    await says_in(bot, GROUP, bot.friend, "/task 1 pause", "No task 1 here", **here)
    await says_in(bot, GROUP, bot.friend, "/task 2 grant ls", "Only an owner", **here)
    await says_in(bot, GROUP, bot.owner, "/task 2 grant ls", "shell is off", **here)
    await says_in(bot, GROUP, bot.owner, "/unschedule #2", "Removed task 2", **here)
    await clock.passes(HOUR)
    answer = chats.bot_messages(GROUP)[-1]
    assert (answer["text"], answer["message_thread_id"]) == ("re: ours", here["topic"])


@pytest.mark.parametrize("announce", [True, False])
async def test_a_task_follows_its_group_and_rests_while_that_is_disabled(
    bot, clock, telegram, model, announce
):
    moved = -100500
    await says_in(bot, GROUP, bot.owner, "/enable", "Enabled")
    await says_in(bot, GROUP, bot.owner, "/schedule @hourly hello", "task 1")
    telegram.chats.migrate(GROUP, moved, announce=announce)
    await bot.settled()
    await clock.passes(HOUR)
    assert telegram.chats.transcript(moved) == ["re: hello"]
    await says_in(bot, moved, bot.owner, "/tasks", "hello")

    await says_in(bot, moved, bot.owner, "/disable", "Disabled")
    await clock.passes(HOUR)
    assert len(model.requests) == 1
    assert "Disabled" in telegram.chats.transcript(moved)[-1]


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


async def test_a_member_has_twenty_tasks_at_most_and_sees_them_in_pages(bot):
    await bot.admit(bot.friend)
    for each in range(1, 22):
        bot.friend.send(f"/schedule in {each} days job {each}.")
    await bot.friend.sees("which is the most")

    assert "job 10. — next" in await bot.friend.says("/tasks", expecting="Page 1 of 2")
    assert "job 11. — next" in await bot.friend.taps("More", expecting="Page 2 of 2")


async def test_many_tasks_due_at_once_take_turns(bot, clock, model):
    await bot.owner.says("/schedule in 5 seconds hello")
    schedules = bot.parts[Schedules]
    with bot.parts[Database].transaction():
        for _ in range(59):
            schedules.add(schedules.get(1))
    model.gate.clear()
    clock.now += 5
    assert await until(lambda: len(model.requests) == MOST_RUNNING, PATIENCE)
    await bot.owner.says("/status", expecting=f"Turns running: {MOST_RUNNING}")

    model.gate.set()
    await clock.passes()
    assert len(model.requests) == 60
    assert not bot.query("SELECT 1 FROM tasks")


async def test_a_grant_lapses_with_its_givers_ownership(unstarted, clock):
    unstarted.env["HYDRA_OWNER_IDS"] = "telegram:1001,telegram:2002"
    bot = await unstarted.start()
    await says_in(bot, GROUP, bot.owner, "/enable", "Enabled")
    await says_in(bot, GROUP, bot.owner, "/schedule @hourly hello", "task 1")
    await says_in(bot, GROUP, bot.owner, "/task 1 grant ls > x", "Only plain commands")
    await says_in(bot, GROUP, bot.owner, "/task 1 grant git  log —oneline", "git log --oneline")
    await says_in(bot, GROUP, bot.friend, "/task 1 grant make", "make")
    bot.env["HYDRA_OWNER_IDS"] = "telegram:1001"
    await bot.restart()
    await clock.passes(HOUR)

    granted = bot.query("SELECT json_extract(details, '$.granted') FROM turns")
    assert granted == [('["git log --oneline"]',)]


async def test_the_night_job_has_its_own_worktree_notes_and_grants(unstarted, shop, clock, model):
    bot = await unstarted.start()
    owner = bot.owner
    await owner.says("/check touch checked")
    await owner.says("/schedule 0 2 * * 1-5 update dependencies and run the tests")
    await owner.taps("Grant commands", expecting="no commands granted")
    await owner.taps("Grant touch checked", expecting="may run exactly")
    await owner.says("/task 1 grant touch one && touch two")
    await owner.says("/remember never upgrade Django past 5.2")
    model.script = steps(write("live.txt", "x"), "finished")
    await owner.says("/code migrate the client", expecting="finished")
    await clock.passes()
    live = bot.worktree

    model.script = steps(bash("touch two; touch one"), bash("touch three"), "updated")
    clock.set("2027-01-07T02:20")
    await owner.card("Allow once", showing="touch three")
    night = bot.worktree
    assert night != live and not (night / "live.txt").exists()
    assert [(night / name).exists() for name in ("one", "two", "three")] == [True, True, False]
    assert "never upgrade Django past 5.2" in model.requests[-1].text
    await owner.sees("running 20 min late")

    await clock.passes(DAY, settle=False)
    assert outcomes(bot)[-1].startswith("skipped")
    await owner.taps("Allow once", expecting="updated")
    await clock.passes()
    assert outcomes(bot)[0] == "done"
    assert bot.query("SELECT session_id FROM conversations") == [(1,)]
    assert bot.query("SELECT project FROM tasks") == [(str(shop),)]


async def test_a_task_whose_project_is_gone_works_in_no_other(unstarted, quick_shop, clock, model):
    bot = await unstarted.start()
    await bot.owner.says("/project shop")
    assert "done in shop" in await bot.owner.says("/schedule @hourly /code tidy up")
    bot.env["HYDRA_WORKDIR"] = str(make_repository(bot.root / "blog", {"post.md": "Hello\n"}))
    await bot.restart()
    await clock.passes(HOUR)

    await bot.owner.sees("project is not available")
    assert not model.requests

"""Whose a scheduled task is, where it runs, and what it may do there."""

import pytest

from hydra_gateway.base.timing import DAY, HOUR, MINUTE
from hydra_gateway.core.decisions import Decisions, Option, Question
from hydra_gateway.features.schedule.tasks import Schedules
from tests.rig.model import Reply
from tests.support.coding import bash, make_repository, steps, write
from tests.support.schedules import GROUP, Clock, outcomes
from tests.support.waits import eventually


@pytest.fixture
def clock(unstarted):
    return Clock(unstarted)


@pytest.fixture
async def bot(unstarted, clock):
    return await unstarted.start()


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


async def test_revoking_ends_tasks_for_good(bot, clock, model):
    await bot.admit(bot.friend)
    await bot.friend.says("/schedule * * * * * hello")
    model.script = lambda request: Reply("never finished", hang_after=1)
    await clock.passes(MINUTE, settle=False)
    await eventually(lambda: model.requests)

    await bot.owner.says("/revoke telegram 2002")
    await eventually(lambda: model.requests[0].abandoned)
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
    await bot.owner.at(GROUP).says("/enable", "Enabled")
    here, there = ((GROUP, chats.open_topic(GROUP)) for _ in range(2))
    await bot.owner.at(here).says("/schedule @hourly ours", "task 1")
    await bot.friend.at(here).says("/schedule @daily mine", "task 2")

    assert "ours" not in await bot.friend.at(here).says("/tasks", "mine")
    assert "ours" in await bot.owner.at(here).says("/tasks", "mine")
    await bot.owner.at(there).says("/tasks", "No scheduled tasks")
    await bot.owner.at(there).says("/unschedule 1", "No task 1 here")
    await bot.friend.at(here).says("/task 1 pause", "No task 1 here")
    await bot.friend.at(here).says("/task 2 grant ls", "Only an owner")
    await bot.owner.at(here).says("/task 2 grant ls", "shell is off")
    await bot.owner.at(here).says("/unschedule #2", "Removed task 2")
    await clock.passes(HOUR)
    answer = chats.bot_messages(GROUP)[-1]
    assert (answer["text"], answer["message_thread_id"]) == ("re: ours", here[1])


@pytest.mark.parametrize("announce", [True, False])
async def test_a_task_follows_its_group_and_rests_while_that_is_disabled(
    bot, clock, telegram, model, announce
):
    moved = -100500
    await bot.owner.at(GROUP).says("/enable", "Enabled")
    await bot.owner.at(GROUP).says("/schedule @hourly hello", "task 1")
    telegram.chats.migrate(GROUP, moved, announce=announce)
    await bot.settled()
    await clock.passes(HOUR)
    assert telegram.chats.transcript(moved) == ["re: hello"]
    await bot.owner.at(moved).says("/tasks", "hello")

    await bot.owner.at(moved).says("/disable", "Disabled")
    await clock.passes(HOUR)
    assert len(model.requests) == 1
    assert "Disabled" in telegram.chats.transcript(moved)[-1]


async def test_a_grant_lapses_with_its_givers_ownership(unstarted, clock):
    unstarted.env["HYDRA_OWNER_IDS"] = "telegram:1001,telegram:2002"
    bot = await unstarted.start()
    await bot.owner.at(GROUP).says("/enable", "Enabled")
    await bot.owner.at(GROUP).says("/schedule @hourly hello", "task 1")
    await bot.owner.at(GROUP).says("/task 1 grant ls > x", "Only plain commands")
    await bot.owner.at(GROUP).says("/task 1 grant git  log —oneline", "git log --oneline")
    await bot.friend.at(GROUP).says("/task 1 grant make", "make")
    bot.env["HYDRA_OWNER_IDS"] = "telegram:1001"
    await bot.restart()
    await clock.passes(HOUR)

    granted = bot.query("SELECT json_extract(details, '$.granted') FROM turns")
    assert granted == [('["git log --oneline"]',)]


@pytest.mark.usefixtures("no_sandbox")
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


@pytest.mark.slow
async def test_a_task_whose_project_is_gone_works_in_no_other(unstarted, quick_shop, clock, model):
    bot = await unstarted.start()
    await bot.owner.says("/project shop")
    assert "done in shop" in await bot.owner.says("/schedule @hourly /code tidy up")
    bot.env["HYDRA_WORKDIR"] = str(make_repository(bot.root / "blog", {"post.md": "Hello\n"}))
    await bot.restart()
    await clock.passes(HOUR)

    await bot.owner.sees("project is not available")
    assert not model.requests

"""Failures that other gateways' users have met, where no test of one feature covers them."""

import gc
from dataclasses import replace

import psutil
import pytest

from hydra_gateway.base.timing import DAY
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.rig.slack_workspace import MENTION
from tests.support.coding import commit, git, read, steps, write
from tests.support.people import PATIENCE
from tests.support.pictures import picture
from tests.support.platform import Upload

on_telegram = pytest.mark.parametrize("stage", ["telegram"], indirect=True)


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_a_mention_that_comes_twice_and_again_after_a_restart_runs_once(stage, model):
    await stage.start()
    workspace, channel = stage.platform.workspace, stage.platform.new_group()
    await (owner := stage.owner.at(channel)).says("/enable", "Enabled", mention=True)
    mention = workspace.say(channel[0], owner.id, f"{MENTION} hello")  # As two kinds of event.
    owner = owner.at((channel[0], mention["ts"]))
    await owner.sees("re: hello")
    await stage.settled()
    stage.skew = 600
    await stage.restart()

    workspace.announce(channel[0], mention)
    await owner.says("bye", "re: bye")

    assert owner.transcript == ["re: hello", "re: bye"]
    assert len(model.requests) == 2


async def test_conflicts_are_backed_off_from(unstarted, telegram):
    unstarted.timing = replace(unstarted.timing, longest_retry=20)
    telegram.fail_next(6, 409, "getUpdates")
    assert await (await unstarted.start()).owner.says("ping") == "re: ping"
    times = [call.at for call in telegram.calls_to("getUpdates")]
    assert times[6] - times[5] >= 0.75 * unstarted.timing.first_retry * 2**5


async def test_a_429_in_mid_stream_leaves_the_whole_answer_in_the_same_message(bot, model):
    text = "word " * 150 + "END"
    model.script, model.tokens_per_second = lambda request: Reply(text), 200
    bot.owner.send("hi")
    assert await until(lambda: len(bot.telegram.calls_to("editMessageText")) >= 2, PATIENCE, 0.001)
    bot.telegram.fail_next(status=429, method="editMessageText", retry_after=1)
    (growing,) = (message["message_id"] for message in bot.owner.messages)

    assert await bot.owner.gets("END") == text
    assert [message["message_id"] for message in bot.owner.messages] == [growing]


async def test_an_album_sent_during_another_answer_waits_its_turn(bot, model):
    model.gate.clear()
    bot.owner.send("/steer hello")
    assert await until(lambda: model.requests, PATIENCE)
    for colour, caption in (("red", ""), ("lime", "which is cheapest?"), ("blue", "")):
        bot.owner.chats.send_photo(1001, picture(colour), caption, media_group_id="a")
    await bot.owner.card("Send now")
    bot.skew = 5  # Past the wait for more of the album.
    await bot.owner.says("/status", expecting="Queued: 1")
    assert len(model.requests) == 1

    model.gate.set()
    await bot.owner.sees("re: which is cheapest?")
    assert [len(request.images) for request in model.requests] == [0, 3]


async def test_a_file_that_telegram_will_not_hand_over_names_the_limit(bot, model):
    bot.owner.chats.send_document(1001, "dump.txt", b"x" * 25 * 2**20, "text/plain")
    del bot.owner.chats.pending[-1].body["document"]["file_size"]
    assert "20 MB" in await bot.owner.gets()
    assert (len(bot.owner.transcript), model.requests) == (1, [])


async def test_a_command_answers_alike_with_a_hyphen_and_an_underscore(bot):
    assert await bot.owner.says("/copilot-status") == await bot.owner.says("/copilot_status")
    assert "no command" not in bot.owner.transcript[-1]


@on_telegram
async def test_a_topic_that_needs_no_mention_still_admits_no_stranger(stage, model):
    await stage.start()
    telegram, group = stage.platform, stage.platform.new_group()
    owner, elsewhere = (stage.owner.at(telegram.new_topic(group)) for _ in range(2))
    await stage.owner.at(group).says("/enable all", "in a topic")
    await owner.says("/enable all", "need not mention me")
    await stage.restart()

    photo = [Upload("p.jpg", "image/jpeg", picture())]
    for mention in (True, False):
        stage.stranger.at(owner.where).send("look", mention=mention, uploads=photo)
    elsewhere.send("among ourselves")
    owner.send("/roll 2d6")
    await owner.says("hello", "re: hello")
    await owner.says("/enable", "who mention me")
    owner.send("among ourselves again")
    await owner.says("/status", "Your role")

    assert (len(model.requests), telegram.server.calls_to("getFile")) == (1, [])
    assert stage.stranger.transcript == []
    assert not any("code" in text for text in owner.transcript)


async def test_revoking_ends_a_task_a_stream_and_a_queue_together(unstarted, model):
    unstarted.timing = replace(unstarted.timing, task_wake=0.02)
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    await bot.friend.says("/schedule every 1 minute hello", expecting="Scheduled")
    model.script = lambda request: Reply("a long answer", hang_after=1)
    bot.friend.send("first")
    await bot.friend.card("Stop")
    bot.friend.send("second")
    await bot.friend.card("Send now")

    await bot.owner.says("/revoke telegram 2002", expecting="no longer")

    assert await until(lambda: model.requests[0].abandoned, PATIENCE)
    bot.skew = 300
    await bot.restart()
    assert "Next task" not in await bot.owner.says("/status", expecting="Turns running: 0")
    assert len(model.requests) == 1


async def test_a_question_about_reading_outside_waits_for_days(quick_coder, model):
    (private := quick_coder.root / "private.txt").write_text("diary\n")
    model.script = steps(read(private), "Did without.")
    quick_coder.owner.send("/code look around")
    await quick_coder.owner.card("Deny", showing=str(private))

    quick_coder.skew = 40 * DAY
    await quick_coder.restart()
    await quick_coder.owner.taps("Deny", expecting="Did without.")

    assert "diary" not in model.requests[-1].text


async def test_after_a_model_times_out_the_next_message_is_answered(unstarted, model):
    unstarted.timing = replace(unstarted.timing, model_silence=1)
    bot, echo = await unstarted.start(), model.script
    model.script = lambda r: echo(r) if "hi" in r.text.split() else Reply("one word", hang_after=1)
    bot.owner.send("tell me a story")
    await bot.owner.says("hi", expecting="re: hi")
    await bot.owner.sees("silent")


async def test_cleaning_up_says_why_it_keeps_a_worktree(quick_coder, quick_shop, model):
    owner, model.script = quick_coder.owner, steps(write("draft.py", "x\n"), "Drafted.")
    await owner.says("/code draft it", expecting="Done.")
    await owner.says("/new")
    worktree = quick_coder.worktree

    await owner.says("/worktrees clean", expecting="uncommitted")
    commit(worktree, {})
    await owner.says("/worktrees clean", expecting="neither merged nor pushed")

    assert (worktree / "draft.py").exists()
    assert git(quick_shop, "branch", "--list", "hydra/draft")


async def test_new_topics_photos_and_strangers_leave_nothing_behind(bot):
    chats, group, strangers = bot.telegram.chats, -500, iter(range(10_000, 20_000))
    chats.say(group, "/enable", user_id=1001)

    async def crowd():
        """What is held afterwards: Hydra's own objects, and the process's descriptors."""
        for _ in range(20):
            topic = {"user_id": 1001, "topic": chats.open_topic(group)}
            chats.say(group, "@hydra_test_bot hello", **topic)
            chats.send_photo(group, picture(), "@hydra_test_bot what is this?", **topic)
            chats.say(next(strangers), "let me in")
        finished = "SELECT count(*) FROM turns WHERE state = 'done' AND conversation LIKE '%#%'"
        done = bot.query(finished)[0][0]
        assert await until(lambda: bot.query(finished)[0][0] == done + 40, PATIENCE)
        await bot.owner.says("ping", expecting="re: ping")
        await bot.settled()
        gc.collect()
        kinds = (str(type(each).__module__) for each in gc.get_objects())
        return sum(kind.startswith("hydra_") for kind in kinds), psutil.Process().num_fds()

    (objects, descriptors), (later_objects, later_descriptors) = await crowd(), await crowd()

    assert later_objects - objects < 20
    assert later_descriptors - descriptors < 20

"""Hard kills of the installed executable."""

import subprocess

import pytest

from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.bot import STORED_UNREAD
from tests.support.coding import AGENTS, bash, steps
from tests.support.waits import eventually


async def test_messages_sent_while_it_was_off_are_answered_in_order(unstarted, model):
    for word in ("one", "two", "three"):
        unstarted.owner.send(word)
    bot = await unstarted.start()

    await bot.owner.sees("re: three")
    await bot.settled()
    assert [t for t in bot.owner.transcript if "re:" in t] == ["re: one", "re: two", "re: three"]
    assert len(model.requests) == 3


@pytest.mark.slow
async def test_interrupted_and_queued_chat_is_answered_unasked(unstarted, model):
    bot, echo = await unstarted.spawn(), model.script
    model.script = lambda request: Reply("half an answer", hang_after=2)
    bot.owner.send("hello")
    await bot.owner.card("Stop")
    bot.owner.send("and this")
    await bot.owner.card("Send now")
    await bot.settled()  # A part that is in flight at a kill is sent again.
    await bot.kill()

    model.script = echo
    await bot.spawn()

    await eventually(lambda: bot.owner.transcript == ["re: hello", "re: and this"])
    assert bot.owner.transcript == ["re: hello", "re: and this"]


@pytest.mark.slow
async def test_a_finished_answer_is_delivered_with_no_second_model_call(unstarted, model):
    bot = await unstarted.spawn()
    bot.telegram.fail_next(1000, method="sendMessage")
    bot.owner.send("hello")
    assert await until(lambda: len(bot.telegram.calls_to("sendMessage")) >= 2, 30)
    await bot.kill()

    bot.telegram.stop_failing()
    await bot.spawn()

    assert await bot.owner.gets() == "re: hello"
    assert len(model.requests) == 1


@pytest.mark.slow
async def test_kills_during_a_burst_lose_double_and_reorder_nothing(unstarted):
    people, notes = range(5001, 5031), [f"note {number}" for number in range(20)]
    unstarted.env["HYDRA_OWNER_IDS"] += "".join(f",telegram:{each}" for each in people)
    for note in notes:
        for person in people:
            unstarted.telegram.chats.say(person, f"/remember {note} of {person}")
    bot, stored = await unstarted.spawn(), "SELECT text FROM notes ORDER BY id"
    await eventually(lambda: bot.telegram.calls_to("getUpdates"))
    for done in (1, 150, 400):
        await eventually(lambda done=done: len(bot.query(stored)) >= done)
        await bot.kill()
        assert bot.query(STORED_UNREAD)
        await bot.spawn()

    await eventually(lambda: not bot.telegram.chats.pending and not bot.query(STORED_UNREAD))

    texts = [text for (text,) in bot.query(stored)]
    for person in people:
        theirs = [text for text in texts if text.endswith(str(person))]
        assert theirs == [f"{note} of {person}" for note in notes]
    assert bot.query("SELECT count(*) FROM outbox") == [(len(texts),)]


async def test_an_update_served_again_acts_once(bot, model):
    bot.owner.send("hello")
    bot.owner.send("/quiet")
    first, second = list(bot.telegram.chats.pending)[-2:]
    await bot.owner.sees("re: hello")
    await bot.settled()
    await bot.stop()

    bot.telegram.chats.pending += [first, second]
    await bot.start()
    await bot.owner.says("bye")

    assert len(bot.owner.transcript) == 3
    assert len(model.requests) == 2


@pytest.mark.usefixtures("no_sandbox")
async def test_an_approval_outlives_a_kill_and_runs_the_command_once(unstarted, shop, model):
    bot = await unstarted.spawn()
    model.script = steps(bash("echo x >> count"), bash("echo x >> count"), "finished")
    bot.owner.send("/code count")
    await bot.owner.card("Allow once")
    await bot.settled()
    await bot.kill()
    await bot.spawn()

    await bot.owner.taps("Allow once", expecting="→ Allow once")
    await bot.owner.taps("Deny", expecting="finished")  # The same command, asked for again.

    assert (bot.worktree / "count").read_text() == "x\n"


async def test_kills_leave_one_agent_tree_and_spare_other_processes(unstarted, shop, model):
    wrapper = unstarted.root / "wrapper"
    wrapper.write_text(f"#!/bin/sh\nsleep 300 &\n{AGENTS}/opencode acp --port 0\n")
    wrapper.chmod(0o700)
    unstarted.env["HYDRA_AGENT"] = str(wrapper)
    model.script = steps("finished")
    with subprocess.Popen(["sleep", "300"], env={"HYDRA_CHILD": "another home's"}) as by_hand:
        try:
            for _ in range(3):
                bot = await unstarted.spawn()
                await bot.owner.says("/code go", expecting="finished")
                assert [each.name() for each in bot.children()].count("sleep") == 1
                await bot.owner.says("/status", expecting="Nothing is running")
                await bot.kill()
            assert by_hand.poll() is None
        finally:
            by_hand.kill()


@pytest.mark.slow
async def test_a_second_copy_refuses_to_start(bot):
    status, output = await bot.run("run")

    assert status == 1
    assert "already running" in output
    assert len(bot.telegram.calls_to("getMe")) == 1

"""Editing and deleting a message that Hydra has taken in."""

import pytest

from tests.support.coding import last_prompt
from tests.support.platform import Upload
from tests.support.stage import on_telegram
from tests.support.waits import eventually


async def with_one_running(stage, model, *waiting):
    await stage.start()
    model.gate.clear()
    stage.owner.send("hello")
    await eventually(lambda: model.requests)
    for text in waiting:
        stage.owner.send(text)


async def answers(stage, model, last):
    await stage.owner.says("/status", "Your role")  # All before it has been taken in.
    model.gate.set()
    await stage.owner.sees(f"re: {last}")
    await stage.settled()
    return [text for text in stage.owner.transcript if text.startswith("re: ")]


async def test_a_waiting_message_runs_as_edited_and_keeps_its_place(stage, model):
    await with_one_running(stage, model, "tell me a jole", "thanks")

    stage.owner.edit("jole", "jok")
    stage.owner.edit("jok", "joke")

    await stage.owner.sees("Queued (number 1): tell me a joke")
    assert await answers(stage, model, "thanks") == [
        "re: hello",
        "re: tell me a joke",
        "re: thanks",
    ]


@pytest.mark.parametrize("stage", ["discord", "slack"], indirect=True)
async def test_a_waiting_message_that_is_deleted_does_not_run(stage, model):
    await with_one_running(stage, model, "tell me a joke", "thanks")

    stage.owner.delete("joke")

    assert await answers(stage, model, "thanks") == ["re: hello", "re: thanks"]


@on_telegram
async def test_an_edit_can_change_the_command(stage, model):
    await with_one_running(stage, model, "tell me a joke", "thanks")

    stage.owner.edit("tell me a joke", "/help")

    await stage.owner.gets("Just write")
    assert await answers(stage, model, "thanks") == ["re: hello", "re: thanks"]


async def test_an_edit_that_comes_too_late_runs_nothing_again(stage, model):
    await with_one_running(stage, model)

    stage.owner.edit("hello", "hello you")
    await stage.owner.gets("before your edit")
    await answers(stage, model, "hello")
    stage.owner.edit("you", "there")
    await stage.owner.says("thanks", "re: thanks")

    assert (len(model.requests), last_prompt(model)) == (2, "thanks")
    assert sum("before your edit" in text for text in stage.owner.transcript) == 1


async def test_an_edit_or_a_deletion_while_hydra_is_off_counts(stage, model):
    await with_one_running(stage, model, "tell me a jole", "tell me a story", "thanks")
    await stage.owner.sees("Queued (number 3)")
    await stage.stop()
    model.gate.set()

    stage.owner.edit("jole", "joke")
    stage.owner.delete("story")
    stage.owner.send("good night")
    stage.owner.edit("night", "morning")
    await stage.start()

    story = ["re: tell me a story"] if stage.platform.name == "telegram" else []
    expected = ["re: hello", "re: tell me a joke", *story, "re: thanks", "re: good morning"]
    await stage.owner.sees("re: good")
    assert await answers(stage, model, "good morning") == expected
    assert not any("edit" in text for text in stage.owner.transcript)


@pytest.mark.parametrize("stage", ["discord", "slack"], indirect=True)
async def test_a_restart_does_not_take_what_waits_in_a_thread_for_deleted(stage, model):
    await stage.start()
    owner = stage.owner.at(stage.platform.new_group())
    await owner.says("/enable", "Enabled", mention=True)
    await owner.says("hi", "re: hi", mention=True)
    model.gate.clear()
    (owner := owner.at(owner.watching)).send("hello")
    owner.send("tell me a jole")
    owner.send("thanks")
    await owner.sees("Queued (number 2)")
    await stage.stop()
    model.gate.set()

    owner.edit("jole", "joke")
    await stage.start()

    await owner.sees("re: thanks")
    await owner.sees("re: tell me a joke")


async def test_a_caption_that_is_shortened_too_late_is_answered(stage, model):
    await stage.start()
    model.gate.clear()
    stage.owner.send("what is this, in French", uploads=[Upload("a.txt", "text/plain", b"hello")])
    await eventually(lambda: model.requests)

    stage.owner.edit(", in French", "")

    await stage.owner.gets("before your edit")


async def test_an_edit_that_should_have_started_something_says_that_it_does_not(stage, model):
    await stage.start()
    await stage.owner.says("/stauts", "no command")
    stage.owner.edit("stauts", "status")
    await stage.owner.gets("An edit starts nothing")
    assert not model.requests


@on_telegram
async def test_so_does_a_mention_that_is_added_later(stage):
    await stage.start()
    owner = stage.owner.at(stage.platform.new_group())
    await owner.says("/enable", "Enabled", mention=True)
    owner.send("hello")
    await stage.owner.says("/status", "Your role")

    owner.edit("hello", "@hydra_test_bot hello")

    await owner.gets("An edit starts nothing")

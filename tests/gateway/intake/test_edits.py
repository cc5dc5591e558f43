"""Editing and deleting a message that Hydra has taken in."""

import pytest

from tests.support.coding import last_prompt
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

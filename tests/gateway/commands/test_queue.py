import pytest

from hydra_gateway.core.turns.queue import MOST_OPEN_TURNS
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.waits import eventually


@pytest.fixture
async def busy(bot, model):
    """The owner's first message has got one word, and hangs."""
    echo, model.script = model.script, lambda request: Reply("Once upon a time", hang_after=1)
    bot.owner.send("tell me a story")
    await bot.owner.card("Stop", showing="Once")
    model.script = echo
    return bot


async def test_stop_closes_the_request_and_frees_the_chat(busy, model):
    assert await busy.owner.says("/stop") == "Stopped."
    assert await until(lambda: model.requests[0].abandoned, 5)
    assert await busy.owner.says("hi") == "re: hi"
    assert busy.owner.transcript[0] == "Once\n\nStopped here."
    assert await busy.owner.says("/stop") == "Nothing is running."


async def test_an_old_stop_button_spares_a_newer_turn(busy, model):
    old = await busy.owner.card("Stop")
    await busy.owner.taps("Stop", expecting="Stopped.")
    model.script = lambda request: Reply("Second story", hang_after=1)
    busy.owner.send("tell me another story")
    await busy.owner.card("Stop", showing="Seco")

    busy.owner.press_data(old.buttons["Stop"], on=old)

    await busy.owner.gets("already ended")
    assert not model.requests[1].abandoned


async def test_commands_fast_and_other_chats_do_not_wait(busy):
    await busy.admit(busy.friend)
    assert "Running: tell me a story" in await busy.owner.says("/status")
    assert await busy.owner.says("/fast what is 422?") == "re: what is 422?"
    assert await busy.friend.says("hi") == "re: hi"
    await busy.owner.card("Stop", showing="Once")


async def test_a_queued_message_can_be_removed_or_sent_now(busy, model):
    for text in ("hello one", "hello two", "hello three"):
        busy.owner.send(text)
    notice = await busy.owner.card("Remove", showing="number 3")
    assert notice.labels == ["Send now", "Remove"]
    assert notice.silent

    await busy.owner.taps("Remove")
    await eventually(lambda: not any("three" in text for text in busy.owner.transcript))
    await busy.owner.taps("Send now", expecting="re: hello one")
    await busy.settled()

    assert busy.owner.transcript[1:] == ["re: hello two", "re: hello one"]


async def test_steer_keeps_what_was_said(busy, model):
    assert await busy.owner.says("/steer shorter — please") == "re: shorter — please"
    said = [message["content"] for message in model.requests[-1].body["messages"][1:]]
    assert said == ["tell me a story", "Once", "shorter — please"]


@pytest.mark.slow
async def test_the_queue_is_bounded_and_stopping_all_clears_it(busy, model):
    for number in range(MOST_OPEN_TURNS):
        busy.owner.send(f"hello {number}")
    await busy.owner.sees("was not taken")
    await busy.owner.says("/stop all", expecting="Stopped everything")
    await busy.owner.says("hi", expecting="re: hi")
    assert len(model.requests) == 2

"""On every platform, a message that Hydra sent and never learned the id of is cleared away."""

import asyncio
import os
import signal
from dataclasses import replace

import pytest

from hydra_channels.protocol import Button, Outgoing, Unavailable
from hydra_channels.styled import Styled
from hydra_gateway.core.delivery import post
from hydra_gateway.core.delivery.outbox import Outbox
from tests.rig.discord_world import BOT_ID
from tests.rig.model import Reply
from tests.rig.slack_workspace import BOT_USER
from tests.support.coding import bash, make_repository, steps
from tests.support.sending import lose_the_answer, when_taken
from tests.support.stage import on_telegram
from tests.support.waits import eventually
from tests.support.workflows import give_quick_agent


def with_button(person, label):
    return [each for each in person.messages if label in each.buttons]


async def all_cleared(stage):
    await stage.settled()
    due = "SELECT json_extract(value, '$.before') FROM facts WHERE name = 'leftovers'"
    await eventually(lambda: stage.query(due) == [("{}",)])


@pytest.fixture
def coder(stage):
    give_quick_agent(stage)
    stage.env["HYDRA_WORKDIR"] = str(make_repository(stage.root / "shop", {"app.py": ""}))
    return stage


@pytest.mark.slow
@pytest.mark.parametrize("in_a_group", [False, True])
async def test_a_progress_message_in_flight_at_a_kill(coder, model, in_a_group):
    stage, owner = coder, coder.owner
    await stage.spawn()
    await stage.connected()
    if in_a_group:
        owner = owner.at(stage.platform.new_group())
        await owner.says("/enable", mention=True)
    model.script = steps(Reply(tool_calls=[("wait", {})]))
    when_taken(stage.platform, "Stop", lambda: os.kill(stage.process.pid, signal.SIGKILL))
    owner.send("/code raise it", mention=in_a_group)
    await eventually(lambda: not stage.process.alive)
    assert len(with_button(owner, "Stop")) == 1

    model.script = steps("Looked at it.")
    await stage.start()

    await owner.gets("Looked at it.")
    await all_cleared(stage)
    assert not with_button(owner, "Stop")
    assert not any("Working" in text for text in owner.transcript)


async def test_a_card_whose_answer_is_lost_is_shown_once_and_earlier_cards_stay(stage):
    await stage.start()
    await stage.owner.says("/schedule in 2 hours hello", "Scheduled")
    await stage.settled()
    earlier = stage.owner.messages
    assert any(each.buttons for each in earlier)

    when_taken(stage.platform, "Forget", lose_the_answer)
    stage.owner.send("/forget")
    await stage.owner.card("Forget")

    await all_cleared(stage)
    assert stage.owner.messages[:-1] == earlier
    await stage.owner.taps("Keep", "→ Keep")
    assert not with_button(stage.owner, "Forget")


@on_telegram
async def test_only_unrecorded_messages_with_buttons_are_touched(stage):
    """Every topic of a group counts on from the same number, and a script may share the token."""
    await stage.start()
    group = stage.platform.new_group()
    first, second = (stage.owner.at(stage.platform.new_topic(group)) for _ in range(2))
    await first.says("/enable")
    await second.says("/forget", "for good?")
    await stage.restart()
    chats = stage.platform.chats
    bot = chats.bot_messages(group)[0]["from"]
    chats.add(group, bot, {"text": "The backup is done."})
    chats.say(group, "chatter", user_id=2002)
    await stage.restart()
    earlier = set(chats.messages[group])

    when_taken(stage.platform, "Forget", lose_the_answer)
    await first.says("/forget", "for good?")

    await all_cleared(stage)
    assert earlier < set(chats.messages[group])
    assert [len(with_button(each, "Forget")) for each in (first, second)] == [1, 1]


@pytest.mark.slow
@on_telegram
async def test_words_that_a_restart_cuts_off_keep_their_sessions_name(coder, model):
    await coder.start()
    model.script = steps(replace(bash("true"), text="First a look."))
    coder.owner.send("/new raise the price")
    await coder.owner.card("Allow once")
    shown = await coder.owner.card("Stop", showing="First a look.")
    await eventually(lambda: coder.query("SELECT 1 FROM outbox WHERE text LIKE 'First a look%'"))
    assert "raise" in shown.text

    await coder.restart()

    await eventually(lambda: not with_button(coder.owner, "Stop"))
    assert "raise" in await coder.owner.sees("First a look.")


@on_telegram
async def test_a_card_that_has_expired_loses_its_buttons(stage):
    stage.timing = replace(stage.timing, expiry_check=0.02)
    await stage.start()
    await stage.owner.says("/forget", "for good?")

    stage.skew = 2 * 3600

    await stage.owner.sees("Expired.")
    assert not with_button(stage.owner, "Forget")


@on_telegram
async def test_a_card_loses_its_buttons_before_further_taps_are_answered(stage):
    await stage.start()
    await stage.owner.says("/forget", "for good?")
    await stage.settled()
    server, writes = stage.platform.server, ("sendMessage", "editMessageText")
    server.fail_next(1000, method=writes)
    for _ in range(3):
        await stage.owner.taps("Keep")
    await eventually(lambda: not stage.platform.chats.pending)

    server.stop_failing()
    failed = len(server.calls)
    await stage.settled()

    order = [call.method for call in server.calls[failed:] if call.method in writes]
    assert order[0] == "editMessageText" and "sendMessage" in order


@pytest.mark.parametrize("is_restarted", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_an_edit_that_was_never_confirmed_is_taken_back(stage, monkeypatch, is_restarted):
    """As when an answer that was begun again is given up, and so returns to its earlier text."""
    await stage.start()
    outbox, channel = stage.parts[Outbox], stage.channels[stage.platform.name]
    conversation, edit = f"{stage.platform.name}:{stage.owner.id}", channel.edit
    number = outbox.post(conversation, "first")
    await stage.settled()
    edited = asyncio.Event()

    async def edit_unconfirmed(*arguments):
        monkeypatch.undo()
        await edit(*arguments)
        outbox.rewrite(conversation, number, post.Reply("first"))
        edited.set()
        if is_restarted:
            await asyncio.Event().wait()
        raise Unavailable("the answer was lost")

    monkeypatch.setattr(channel, "edit", edit_unconfirmed)
    outbox.rewrite(conversation, number, post.Reply("second"))
    await eventually(edited.is_set)
    if is_restarted:
        await stage.restart()

    await stage.settled()
    assert stage.owner.transcript == ["first"]


async def unrecorded_card(stage):
    await stage.start()
    channel, card = stage.channels[stage.platform.name], (Button("Stop", "/stop"),)
    return channel, await channel.send(stage.owner.id, Outgoing(Styled("Working…"), card))


@pytest.mark.parametrize("stage", ["slack", "discord"], indirect=True)
async def test_a_leftover_is_found_under_a_page_of_later_messages(stage):
    channel, leftover = await unrecorded_card(stage)
    before = await channel.send(stage.owner.id, Outgoing(Styled("the next")))
    for _ in range(200):
        if stage.platform.name == "slack":
            stage.platform.workspace.add(stage.owner.where[0], BOT_USER, "later")
        else:
            world = stage.platform.world
            world.say(BOT_ID, world.channels[stage.owner.where], "later")

    assert await channel.find_leftovers(stage.owner.id, before, {before}) == [leftover]


@on_telegram
async def test_a_leftover_that_has_lost_its_buttons_is_deleted_at_the_next_try(stage):
    channel, leftover = await unrecorded_card(stage)
    stage.platform.server.fail_next(method="deleteMessage")
    with pytest.raises(Unavailable):
        await channel.clear_leftover(stage.owner.id, leftover)

    await channel.clear_leftover(stage.owner.id, leftover)

    assert stage.owner.transcript == []

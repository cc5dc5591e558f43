"""What the Telegram adapter does with a burst, an unreadable update, and too big a menu."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from hydra_channels.protocol import BadCredentials, MenuEntry, Outgoing, Unavailable
from hydra_channels.styled import Styled
from hydra_channels.telegram.channel import TelegramChannel
from tests.support.recorder import Recorder
from tests.support.waits import eventually


@pytest.fixture
async def channel(telegram):
    channel = TelegramChannel(telegram.token, telegram.url)
    yield channel
    await channel.close()


@asynccontextmanager
async def listening(channel, heard):
    task = asyncio.create_task(channel.listen(heard))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def burst(telegram, count=250):
    texts = [f"hi {number} \ud83d" for number in range(count)]
    for number, text in enumerate(texts):
        telegram.chats.push("message", message(telegram, 5000 + number % 50, text))
    return texts


def message(telegram, person, text):
    sender = {"id": person, "is_bot": False, "first_name": "Someone"}
    return telegram.chats.add(person, sender, {"text": text})


def is_empty(heard):
    return set(heard.facts.values()) == {"null"}


async def test_commands_pass_a_burst_in_their_order_but_nothing_in_their_chat(telegram, channel):
    telegram.chats.say(2002, "/status")
    texts = burst(telegram)
    for person, text in ((1001, "work"), (1001, "/revoke"), (2002, "/code"), (1001, "more")):
        telegram.chats.say(person, text)

    async with listening(channel, heard := Recorder()):
        await eventually(lambda: is_empty(heard))

    assert heard.texts[:4] == ["/status", "work", "/revoke", "/code"]
    assert sorted(heard.texts[4:]) == sorted([*texts, "more"])
    assert [each.text for each in heard.messages if each.sender == "5007"] == texts[7::50]


async def test_a_burst_that_telegram_has_forgotten_outlives_the_process(telegram, channel):
    texts, heard = burst(telegram), Recorder()
    heard.receive = fails_once_confirmed(telegram, heard)
    with pytest.raises(OSError, match="full"):
        await channel.listen(heard)
    assert not telegram.chats.pending
    assert len(heard.texts) < len(texts)

    del heard.receive
    async with listening(channel, heard):
        await eventually(lambda: is_empty(heard))

    assert sorted(heard.distinct_texts) == sorted(texts)


def fails_once_confirmed(telegram, heard):
    def receive(message):
        heard.faults = int(not telegram.chats.pending)
        Recorder.receive(heard, message)

    return receive


async def test_a_burst_that_cannot_be_stored_is_not_confirmed(telegram, channel):
    def remember(name, value):
        raise OSError("the disk is full")

    texts, heard = burst(telegram), Recorder()
    heard.remember = remember
    with pytest.raises(OSError, match="full"):
        await channel.listen(heard)

    assert len(telegram.chats.pending) == len(texts)


@pytest.mark.slow
async def test_a_flood_is_left_with_telegram_until_there_is_room(telegram, channel):
    burst(telegram, 3500)

    async with listening(channel, heard := Recorder()):
        await eventually(lambda: heard.messages)
        assert len(telegram.chats.pending) >= 500
        await eventually(lambda: len(heard.messages) == 3500)


@pytest.mark.parametrize("others", [0, 20])
async def test_an_update_that_cannot_be_read_holds_up_no_other(telegram, channel, others):
    texts = burst(telegram, others)
    telegram.chats.say(1001, "before")
    telegram.chats.say(1001, "", dice={"emoji": "🎲"})  # As if `value` had become optional.
    telegram.chats.say(1001, "after")

    async with listening(channel, heard := Recorder()):
        await heard.hears("after")
        await eventually(lambda: not telegram.chats.pending)

    assert heard.texts == [*texts, "before", "after"]
    assert "skipped" in heard.advice[0]


async def test_a_menu_is_cut_to_what_telegram_takes(telegram, channel):
    heard = Recorder()
    heard.menu = [MenuEntry(f"c{number}", "word " * number) for number in range(101)]
    async with listening(channel, heard):
        await eventually(lambda: telegram.commands)


@pytest.mark.parametrize("status", [401, 404])
async def test_one_refused_poll_is_not_taken_for_a_bad_token(telegram, channel, status):
    telegram.fail_next(status=status, method="getUpdates")

    with pytest.raises(Unavailable):
        await channel.listen(Recorder())


async def test_a_send_with_a_revoked_token_says_so(telegram, channel):
    telegram.token += "x"

    with pytest.raises(BadCredentials):
        await channel.send("1001", Outgoing(Styled("hello")))

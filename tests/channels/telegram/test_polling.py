"""What the Telegram adapter does with an update that it cannot read, and a menu that is too big."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from hydra_channels.protocol import MenuEntry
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


async def test_an_update_that_cannot_be_read_holds_up_no_other(telegram, channel):
    telegram.chats.say(1001, "before")
    telegram.chats.say(1001, "", dice={"emoji": "🎲"})  # As if `value` had become optional.
    telegram.chats.say(1001, "after")

    async with listening(channel, heard := Recorder()):
        await eventually(lambda: not telegram.chats.pending)

    assert heard.texts == ["before", "after"]
    assert "skipped" in heard.advice[0]


async def test_a_menu_is_cut_to_what_telegram_takes(telegram, channel):
    heard = Recorder()
    heard.menu = [MenuEntry(f"c{number}", "word " * number) for number in range(101)]
    async with listening(channel, heard):
        await eventually(lambda: telegram.commands)

"""What the Telegram adapter sends and fetches, through python-telegram-bot."""

import io

import pytest
from PIL import Image

from hydra_channels.protocol import File, Outgoing
from hydra_channels.styled import Styled
from hydra_channels.telegram.channel import TelegramChannel


@pytest.fixture
async def channel(telegram):
    channel = TelegramChannel(telegram.token, telegram.url)
    yield channel
    await channel.close()


def png(width, height):
    Image.new("1", (width, height)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        (File("diff.png", png(800, 600), is_picture=True), "photo"),
        (File("tall.png", png(800, 12_000), is_picture=True), "document"),
        (File("logo.png", png(800, 600)), "document"),
    ],
)
async def test_a_picture_is_a_photo_unless_telegram_refuses_it(telegram, channel, file, kind):
    await channel.send("1001", Outgoing(Styled(), file=file))

    (message,) = telegram.chats.bot_messages(1001)
    assert kind in message
    assert list(telegram.chats.files.values()) == [file.data]

"""What the Telegram adapter sends and fetches, through python-telegram-bot."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from hydra_channels.markdown import render
from hydra_channels.protocol import Attachment, File, Moved, Outgoing, Refused, Unavailable
from hydra_channels.styled import Styled
from hydra_channels.telegram.channel import LIMITS, TelegramChannel
from tests.rig.flood import Flood
from tests.support.telegram import TelegramPlatform

HELLO = Outgoing(Styled("hello"))


@pytest.fixture
async def platform():
    async with TelegramPlatform() as platform:
        yield platform


@pytest.fixture
def telegram(platform):
    return platform.server


@pytest.fixture
async def channel(telegram):
    channel = TelegramChannel(
        telegram.token, telegram.url, limits=replace(LIMITS, download_bytes=2**20)
    )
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


async def test_everything_stays_in_its_topic_and_general_has_none(platform, telegram, channel):
    _, topic = where = platform.new_topic(-500)
    conversation = f"#-500/{topic}"

    await channel.show_typing(conversation)
    kept, dropped = [await channel.send(conversation, HELLO) for _ in range(2)]
    await channel.edit(conversation, kept, Outgoing(Styled("edited")))
    await channel.delete(conversation, dropped)
    await channel.send(conversation, Outgoing(Styled(), file=File("a.txt", b"a")))
    await channel.send("#-500", HELLO)

    shown = [(each.text, each.files) for each in platform.shown(where)]
    assert shown == [("edited", {}), ("", {"a.txt": b"a"})]
    assert [each.text for each in platform.shown(-500)] == ["hello"]
    assert telegram.calls_to("sendChatAction")[0].params["message_thread_id"] == topic


async def test_a_name_in_a_group_pings_nobody(platform, channel):
    body = render("😀 **ask @alice_w** or `@bobby_t`, not me@example.org")

    await channel.edit("#-500", await channel.send("#-500", HELLO), Outgoing(body))
    await channel.send("#-500", Outgoing(body))

    assert [each.text for each in platform.shown(-500)] == [body.text] * 2
    assert platform.pings == []


async def test_sending_to_a_migrated_group_names_its_new_id(telegram, channel):
    telegram.chats.migrate(-500, -100500, announce=False)

    with pytest.raises(Moved) as moved:
        await channel.send("#-500", HELLO)

    assert moved.value.place == "#-100500"


@pytest.mark.parametrize(("pace", "refused"), [("place_pace", False), ("conversation_pace", True)])
def test_only_the_group_pace_stays_under_twenty_a_minute(pace, refused):
    pace, flood = getattr(LIMITS, pace), Flood()
    moments = [max(n / 1000, (n + 1 - pace.burst) * pace.interval) for n in range(100)]

    assert any(flood.retry_after("sendMessage", -500, 1 + at) for at in moments) == refused


@pytest.mark.parametrize("local", [False, True], ids=["served", "on this machine"])
async def test_a_download_is_bounded_whatever_size_was_claimed(telegram, channel, tmp_path, local):
    telegram.local_folder = tmp_path if local else None
    fits, over, withheld = (
        Attachment(telegram.chats.store(bytes(size))["file_id"], "a", "text/plain", size=1)
        for size in (2**20, 2**20 + 1, 21 * 2**20)
    )

    assert await channel.download(fits) == bytes(2**20)
    for attachment in (over, withheld):
        with pytest.raises(Refused, match="over 1 MB"):
            await channel.download(attachment)


async def test_a_download_in_an_outage_may_be_tried_again(telegram, channel):
    attachment = Attachment(telegram.chats.store(b"a")["file_id"], "a", "text/plain")
    telegram.fail_next(method="getFile")

    with pytest.raises(Unavailable):
        await channel.download(attachment)

    assert await channel.download(attachment) == b"a"


@pytest.mark.parametrize("status", [400, 401, 403, 404, 502])
async def test_a_proxys_page_is_an_outage_and_not_telegrams_word(telegram, channel, status):
    telegram.proxy_status = status
    with pytest.raises(Unavailable, match=f"not from Telegram.*{status}") as raised:
        await channel.send("1001", HELLO)
    assert telegram.token not in str(raised.value)


async def test_what_is_too_large_for_telegram_is_not_tried_again(telegram, channel):
    telegram.proxy_status = 413
    with pytest.raises(Refused, match="too large"):
        await channel.send("1001", HELLO)

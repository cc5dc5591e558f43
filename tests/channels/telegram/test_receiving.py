"""What the Telegram adapter passes on, through python-telegram-bot."""

import asyncio
import contextlib
import time

import pytest

from hydra_channels.protocol import Unavailable
from hydra_channels.telegram.channel import TelegramChannel
from tests.rig.chats import BOT
from tests.rig.loopback import until
from tests.support.recorder import Recorder
from tests.support.waits import eventually

GROUP = -500
NAME = "@hydra_test_bot"
FORWARDED = {"forward_origin": {"type": "hidden_user", "sender_user_name": "X", "date": 1}}


async def confirmed(chats, heard):
    """All that was passed on, once Telegram has had every update confirmed."""
    await eventually(lambda: not chats.pending)
    return heard.messages


async def texts(chats, heard):
    return [message.text for message in await confirmed(chats, heard)]


@contextlib.asynccontextmanager
async def listening(telegram, heard, **options):
    channel = TelegramChannel(telegram.token, telegram.url, **options)
    task = asyncio.create_task(channel.listen(heard))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await channel.close()


@pytest.fixture
def chats(telegram):
    return telegram.chats


@pytest.fixture
def privacy_mode(chats):
    chats.privacy_mode = True


@pytest.fixture
async def heard(telegram):
    channel, recorder = (
        TelegramChannel(telegram.token, telegram.url, piece_seconds=0),
        Recorder(("remember", "copilot-login")),
    )

    async def listen():
        while True:
            with contextlib.suppress(Unavailable):
                await channel.listen(recorder)

    task = asyncio.create_task(listen())
    yield recorder
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task
    await channel.close()


@pytest.mark.parametrize(
    ("typed", "passed_on"),
    [
        ("lunch, anyone?", None),
        (f"{NAME} what is new?", "what is new?"),
        ("@Hydra_Test_Bot, hello", "hello"),
        (f"😀😀 thanks {NAME}, and  you?", "😀😀 thanks, and  you?"),
        (f"{NAME} ask @other_bot", "ask @other_bot"),
        (f"{NAME}2 hello", None),
        (f"write to me{NAME}", None),
        (f"{NAME} /remember tea", "/remember tea"),
        ("/Remember tea", "/Remember tea"),
        ("/copilot_login now", "/copilot_login now"),
        ("/hlep", "/hlep"),
        ("/copilot-login@Hydra_Test_Bot now", "/copilot-login now"),
        ("/remember@other_bot tea", None),
        (f"/remember@other_bot {NAME}", None),
        ("/roll 2d6", None),
        ("/usr/bin", None),
    ],
)
async def test_a_group_is_heard_only_when_it_calls_the_bot(chats, heard, typed, passed_on):
    chats.say(GROUP, typed, user_id=2002)

    got = [(m.conversation, m.sender, m.text) for m in await confirmed(chats, heard)]
    assert got == ([("#-500", "2002", passed_on)] if passed_on else [])


async def test_a_direct_conversation_needs_no_mention_and_has_no_topics(chats, heard):
    chats.say(1001, f"is {NAME} your name?", topic=chats.open_topic(1001))
    chats.say(1001, f"{NAME} /help")
    chats.say(1001, "/help@other_bot")

    assert await texts(chats, heard) == [f"is {NAME} your name?", "/help"]
    assert {message.conversation for message in heard.messages} == {"1001"}


async def test_a_reply_to_the_bot_is_heard_and_its_thread_id_is_no_topic(chats, heard):
    answer = chats.add(GROUP, BOT, {"text": "Tea it is."})
    chatter = chats.say(GROUP, "coffee!", user_id=3003).body
    chats.say(GROUP, "no", user_id=2002, reply_to=chatter)
    chats.say(GROUP, "/help@other_bot", user_id=2002, reply_to=answer)
    assert chats.say(GROUP, "why?", user_id=2002, reply_to=answer).body["message_thread_id"]

    (reply,) = await confirmed(chats, heard)
    assert (reply.conversation, reply.text, reply.quoted) == ("#-500", "why?", "Tea it is.")


async def test_each_topic_is_a_conversation_and_its_opening_calls_nobody(chats, heard):
    first, second = chats.open_topic(GROUP, by=BOT), chats.open_topic(GROUP)
    chats.say(GROUP, "just talking", user_id=2002, topic=first)
    for topic in (first, second, None):
        chats.say(GROUP, f"{NAME} hi", user_id=2002, topic=topic)
    card = {"text": "?", "message_thread_id": second, "is_topic_message": True}
    chats.press_on(chats.add(GROUP, BOT, card), "/ok 1", 1001)

    assert [(m.conversation, m.text, m.pressed) for m in await confirmed(chats, heard)] == [
        (f"#-500/{first}", "hi", False),
        (f"#-500/{second}", "hi", False),
        ("#-500", "hi", False),
        (f"#-500/{second}", "/ok 1", True),
    ]


async def test_those_who_write_as_a_chat_are_ignored(chats, heard):
    channel = {"id": -900, "type": "channel", "title": "News"}
    chats.say(GROUP, "/remember x", user_id=777000, sender_chat=channel, is_automatic_forward=True)
    anonymous = {"id": 1087968824, "is_bot": True, "first_name": "Group"}
    chats.push("message", chats.add(GROUP, anonymous, {"text": "/remember x"}))
    chats.push("channel_post", {"message_id": 1, "date": 1, "chat": channel, "text": "/remember"})

    assert await confirmed(chats, heard) == []


@pytest.mark.parametrize("captioned", range(3))
async def test_a_whole_album_gets_through_whichever_item_calls(telegram, chats, heard, captioned):
    for index in range(3):
        caption = f"{NAME} which is cheapest?" if index == captioned else ""
        chats.send_photo(GROUP, b"%d" % index, caption, user_id=2002, media_group_id="ours")
        chats.send_photo(GROUP, b"holiday", user_id=2002, media_group_id="theirs")
        await confirmed(chats, heard)
        telegram.drop_connections()

    assert [chats.files[m.attachments[0].reference] for m in heard.messages] == [b"0", b"1", b"2"]
    assert {message.album for message in heard.messages} == {"ours"}
    assert heard.messages[captioned].text == "which is cheapest?"


async def test_the_rest_of_an_album_gets_through_after_a_restart(telegram, chats):
    heard = Recorder()
    for caption in (f"{NAME} which is cheapest?", ""):
        chats.send_photo(GROUP, b"ours", caption, user_id=2002, media_group_id="ours")
        chats.send_photo(GROUP, b"holiday", user_id=2002, media_group_id="theirs")
        async with listening(telegram, heard, piece_seconds=0):
            await confirmed(chats, heard)

    assert [message.album for message in heard.messages] == ["ours", "ours"]
    assert "theirs" not in str(heard.facts)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["album", "paste"])
async def test_pieces_before_the_mention_outlast_a_restart_without_being_stored(
    telegram, chats, kind
):
    def send(text):
        if kind == "album":
            chats.send_photo(GROUP, b"photo", text, user_id=2002, media_group_id="ours")
        else:
            chats.say(GROUP, f"{text} {'x' * 4050}", user_id=2002, date=1000)

    async with listening(telegram, heard := Recorder(), piece_seconds=3600):
        for text in ("first", "second"):
            send(text)
            chats.say(1001, f"after the {text}")
            await heard.hears(f"after the {text}")
    assert heard.texts == ["after the first", "after the second"]
    assert not heard.facts

    send(f"{NAME} third")
    async with listening(telegram, heard):
        await confirmed(chats, heard)

    pieces = [each.text.split()[0] for each in heard.distinct if each.sender == "2002"]
    assert pieces == ["first", "second", "third"]


@pytest.mark.slow
async def test_an_album_that_is_left_with_telegram_hides_no_burst(telegram, chats):
    chats.send_photo(GROUP, b"holiday", user_id=2002, media_group_id="theirs")
    for number in range(150):
        chats.say(1001, str(number))

    async with listening(telegram, heard := Recorder(), piece_seconds=3600):
        await heard.hears("149")

    assert heard.texts == [str(number) for number in range(150)]


@pytest.mark.parametrize("calling", range(3))
async def test_an_album_that_has_mentioned_the_bot_is_not_left_with_telegram(
    telegram, chats, calling
):
    for number in range(3):
        caption = f"{NAME} which is cheapest?" * (number == calling)
        chats.send_photo(GROUP, b"ours", caption, user_id=2002, media_group_id="ours")

    async with listening(telegram, heard := Recorder(), piece_seconds=3600):
        assert len(await confirmed(chats, heard)) == 3


@pytest.mark.slow
async def test_an_album_that_a_full_batch_cuts_in_two_outlasts_a_restart(telegram, chats):
    for number in range(98):
        chats.say(1001, str(number))
    for caption in ("first", "second"):
        chats.send_photo(GROUP, b"photo", caption, user_id=2002, media_group_id="ours")
    chats.say(GROUP, f"{NAME} hello", user_id=3003)

    async with listening(telegram, heard := Recorder(), piece_seconds=3600):
        await heard.hears("hello")
        chats.say(1001, "later")
        await heard.hears("later")
    chats.send_photo(GROUP, b"photo", f"{NAME} third", user_id=2002, media_group_id="ours")
    async with listening(telegram, heard):
        await confirmed(chats, heard)

    pieces = [each.text for each in heard.distinct if each.sender == "2002"]
    assert pieces == ["first", "second", "third"]


@pytest.mark.slow
async def test_only_the_end_of_a_full_batch_is_left_with_telegram(telegram, chats):
    for _ in range(100):
        chats.send_photo(GROUP, b"holiday", user_id=2002, media_group_id="theirs")
    updates = list(chats.pending)
    chats.say(1001, "/stop")

    async with listening(telegram, heard := Recorder(), piece_seconds=3600):
        await heard.hears("/stop")

    assert {each.deliveries for each in updates[:-10]} == {1}


@pytest.mark.parametrize("calling", range(3))
async def test_a_whole_paste_gets_through_whichever_piece_calls(chats, heard, calling):
    pieces, now = ["a" * 4070, "b" * 4070, "c" * 600], int(time.time())
    for index, piece in enumerate(pieces):
        chats.say(GROUP, f"{piece} {NAME}" if index == calling else piece, user_id=2002, date=now)
        chats.say(GROUP, "someone else", user_id=3003, date=now)
        await confirmed(chats, heard)
    chats.say(GROUP, "an afterthought", user_id=2002, date=now)

    assert await texts(chats, heard) == pieces


async def test_what_follows_a_long_message_after_a_pause_is_no_piece_of_it(chats, heard):
    chats.say(GROUP, "/remember " + "a" * 4080, user_id=2002, date=1000)
    chats.say(GROUP, "private " * 510, user_id=2002, date=1010)
    chats.say(GROUP, f"{NAME} hi", user_id=2002, date=1020)

    assert [text[:9] for text in await texts(chats, heard)] == ["/remember", "hi"]


async def test_forwarded_words_are_quoted_and_call_nobody(chats, heard):
    chats.say(GROUP, f"/remember {NAME}", user_id=1001, **FORWARDED)
    chats.say(1001, "/approve telegram ABCD2345", **FORWARDED)
    chats.send_photo(1001, b"photo", "/new@other_bot", **FORWARDED)

    assert [(m.text, m.quoted, len(m.attachments)) for m in await confirmed(chats, heard)] == [
        ("", "/approve telegram ABCD2345", 0),
        ("", "/new@other_bot", 1),
    ]


async def test_a_reply_brings_what_it_points_at(chats, heard):
    photo = chats.send_photo(GROUP, b"photo", "my receipt", user_id=3003).body
    log = chats.send_document(GROUP, "a.log", b"log", "text/plain", "one two", user_id=3003).body
    dice = chats.say(GROUP, "", user_id=3003, dice={"emoji": "🎲", "value": 6}).body
    chats.say(GROUP, NAME, user_id=2002, reply_to=photo)
    chats.say(GROUP, f"{NAME} ?", user_id=2002, reply_to=log, quote={"text": "two", "position": 4})
    chats.say(GROUP, f"{NAME} lucky?", user_id=2002, reply_to=dice)

    assert [(m.quoted, [a.name for a in m.attachments]) for m in await confirmed(chats, heard)] == [
        ("my receipt", ["photo.jpg"]),
        ("two", ["a.log"]),
        ("[Not passed on: dice]", []),
    ]


FILE = {"file_id": "f", "file_unique_id": "f", "file_size": 9, "duration": 1}
MOVING = FILE | {"width": 1, "height": 1}


@pytest.mark.parametrize(
    ("fields", "name", "media_type"),
    [
        ({"voice": FILE}, "voice.ogg", "audio/ogg"),
        ({"audio": FILE | {"file_name": "a.m4a", "mime_type": "audio/mp4"}}, "a.m4a", "audio/mp4"),
        ({"video_note": FILE | {"length": 240}}, "video-note.mp4", "video/mp4"),
        ({"animation": MOVING, "document": FILE}, "animation.mp4", "video/mp4"),
        ({"document": FILE}, "document", "application/octet-stream"),
        ({"live_photo": MOVING | {"photo": [MOVING]}}, "photo.jpg", "image/jpeg"),
        ({"dice": {"emoji": "🎲", "value": 6}}, "dice", ""),
        ({"story": {"chat": {"id": 1, "type": "private"}, "id": 1}}, "story", ""),
        ({"hologram_note": {"file_id": "f"}}, "hologram note", ""),
        ({}, "this kind of message", ""),
    ],
)
async def test_media_arrives_with_a_name_and_a_type(chats, heard, fields, name, media_type):
    chats.say(1001, "", **fields)

    (message,) = await confirmed(chats, heard)
    assert [(a.name, a.media_type) for a in message.attachments] == [(name, media_type)]


async def test_either_service_message_reports_a_migration(chats, heard):
    chats.migrate(GROUP, -100500)

    assert await confirmed(chats, heard) == []
    assert heard.moves == [("#-500", "#-100500")] * 2


async def test_privacy_mode_is_explained_once_unless_the_bot_is_an_admin(
    privacy_mode, telegram, chats, heard
):
    chats.administered.add(GROUP)
    chats.say(GROUP, "/help", user_id=1001)
    assert await until(lambda: telegram.calls_to("getChatMember"), 20)
    chats.say(1001, "hello")
    await confirmed(chats, heard)
    assert heard.advice == []

    for group in (-501, -502):
        chats.say(group, "", user_id=1001, new_chat_members=[BOT])
    assert await until(lambda: heard.advice, 20)
    chats.say(-503, "/help", user_id=1001)
    await confirmed(chats, heard)

    (advice,) = heard.advice
    assert "/setprivacy" in advice

"""Files, voice, quotes and messages that arrive in pieces, from the platform to the model."""

import io

import pytest
from PIL import Image

from tests.rig.loopback import until
from tests.support.coding import last_prompt, read, steps, tool_results
from tests.support.platform import Upload
from tests.support.transcription import Transcription
from tests.support.waits import eventually


def picture(colour):
    data = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(data, "JPEG")
    return data.getvalue()


async def test_a_text_file_reaches_chat_and_stays_in_the_history(stage, model):
    await stage.start()
    model.script = steps("Read.")
    notes = Upload("../../notes.txt", "text/plain", "\ufeffbuy oat milk\r\n".encode())

    await stage.owner.says("summarise this", "Read.", uploads=[notes])
    assert "buy oat milk" in last_prompt(model)
    await stage.owner.says("thanks", "Read.")

    assert model.requests[-1].text.count("buy oat milk") == 1
    (saved,) = stage.root.rglob("*notes.txt")
    assert saved.is_relative_to(stage.home / "attachments")


async def test_a_voice_note_is_shown_and_routed_by_its_words(stage, model):
    async with Transcription() as voice:
        stage.env |= voice.env
        await stage.start()

        async def speak(words, expecting):
            await stage.owner.says("", expecting, uploads=[Upload("v.ogg", "audio/ogg", words)])

        await speak(b"tell me a joke", "re: tell me a joke")
        await stage.owner.sees("Heard: “tell me a joke”")
        await speak(b"fix the failing tests", "OpenCode is not installed")
        await speak(b"/new", "re: /new")
        assert len(voice.models) == 3


async def test_an_album_is_one_turn_and_files_reach_the_agent(coder, model):
    chats, owner = coder.telegram.chats, coder.owner
    model.script = steps("The blue one.")
    for colour, caption in (("red", ""), ("green", "/code which is cheapest?"), ("blue", "")):
        update = chats.send_photo(1001, picture(colour), caption, media_group_id="album")
        assert await until(lambda: update.confirmed_at, 10)  # noqa: B023 (each in a poll of its own)

    await owner.sees("The blue one.")
    (request,) = model.requests
    assert str(request.body).count("data:image/") == 3
    assert "which is cheapest?" in last_prompt(model)

    model.script = steps("A missing key.")
    chats.send_document(1001, "trace.log", b"KeyError: coupon", "text/plain", "why?")
    await owner.gets("A missing key.")
    assert "KeyError: coupon" in last_prompt(model)

    await owner.says("/new")

    def open_it(request):
        return steps(read(last_prompt(model).rpartition("saved at ")[2]), "Opened.")(request)

    model.script = open_it
    chats.send_document(1001, "old.csv", "caf\xe9;3".encode("latin-1"), "text/csv", "/code open")
    await owner.sees("Opened.")
    assert ";3" in tool_results(model)[0]
    assert "café;3" in model.requests[-1].text


async def test_steering_a_turn_that_has_not_begun_keeps_its_picture(coder, model):
    model.script = steps("Seen.")
    coder.telegram.chats.send_photo(1001, picture("red"), "/code fix this layout")
    await coder.owner.card("Stop")

    await coder.owner.says("/steer only the header", expecting="Seen.")

    assert "data:image/" in str(model.requests[-1].body)


@pytest.mark.parametrize("command", ["", "/fast "])
async def test_a_paste_that_the_client_split_is_one_turn(bot, model, command):
    model.script = steps("Got it.")
    first = command + "thanks " + "a" * (4089 - len(command))
    bot.owner.send(first)
    assert "Just write" in await bot.owner.says("/help")
    assert model.requests == []

    await bot.owner.says("b" * 600, expecting="Got it.")

    assert last_prompt(model) == first.removeprefix(command) + "b" * 600
    assert len(model.requests) == 1


async def test_a_forwarded_command_is_only_quoted(bot, model):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    bot.owner.send("/revoke telegram 2002", forward_origin=origin)

    await bot.owner.gets("re:")
    assert "<quote>\n/revoke telegram 2002\n</quote>" in last_prompt(model)


async def test_an_album_sent_during_another_answer_waits_its_turn(bot, model):
    model.gate.clear()
    bot.owner.send("/steer hello")
    await eventually(lambda: model.requests)
    for colour, caption in (("red", ""), ("lime", "which is cheapest?"), ("blue", "")):
        bot.telegram.chats.send_photo(1001, picture(colour), caption, media_group_id="a")
    await bot.owner.card("Send now")
    bot.skew = 5  # Past the wait for more of the album.
    await bot.owner.says("/status", expecting="Queued: 1")
    assert len(model.requests) == 1

    model.gate.set()
    await bot.owner.sees("re: which is cheapest?")
    assert [len(request.images) for request in model.requests] == [0, 3]


async def test_a_file_that_telegram_will_not_hand_over_names_the_limit(bot, model):
    bot.telegram.chats.send_document(1001, "dump.txt", b"x" * 25 * 2**20, "text/plain")
    del bot.telegram.chats.pending[-1].body["document"]["file_size"]
    assert "20 MB" in await bot.owner.gets()
    assert (len(bot.owner.transcript), model.requests) == (1, [])

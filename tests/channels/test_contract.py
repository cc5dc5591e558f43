"""What holds on every platform, each through its real library, in direct conversations."""

import io
import re

import pytest
from PIL import Image

from hydra_channels.protocol import Button, File, Outgoing
from hydra_channels.styled import Styled
from hydra_gateway.core.turns.records import TurnRecords
from tests.rig.model import Reply
from tests.rig.scenarios import long_markdown
from tests.support.bot import pairing_code
from tests.support.platform import Upload
from tests.support.recorder import recording
from tests.support.waits import eventually


async def test_a_stranger_is_paired_with_a_button(stage, model):
    await stage.start()
    code = pairing_code(await stage.stranger.says("hello"))
    assert code in (await stage.owner.card("Member")).text
    assert model.requests == []

    await stage.owner.taps("Member", expecting="→ Member")

    await stage.stranger.sees("You are in")
    assert await stage.stranger.says("a < b & c") == "re: a < b & c"
    assert not any(message.buttons for message in stage.owner.messages)
    assert stage.platform.refusals == []


async def test_a_button_works_after_a_restart(stage):
    await stage.start()
    await stage.stranger.says("hello")
    await stage.owner.card("Guest")
    await stage.restart()

    await stage.owner.taps("Guest", expecting="→ Guest")

    await stage.stranger.sees("You are in, as a guest")


@pytest.mark.slow
async def test_an_answer_grows_by_edits_of_one_message(stage, model):
    text = "word " * 60 + "END"
    model.script, model.tokens_per_second = lambda request: Reply(text), 50
    await stage.start()

    stage.owner.send("hi")
    await stage.owner.sees("word")
    (early,) = stage.owner.messages
    await eventually(lambda: len(early.text) < len(stage.owner.transcript[0]) < len(text))
    await stage.owner.gets("END")

    assert "Stop" in early.buttons
    assert [(m.id, m.text, m.buttons) for m in stage.owner.messages] == [(early.id, text, {})]


@pytest.mark.slow
async def test_a_long_reply_arrives_whole_under_flood_limits(stage, model):
    stage.enforce_flood_limits()
    await stage.start()
    # More parts than any platform takes in one burst.
    length = stage.channels[stage.platform.name].limits.length
    text = long_markdown(5 * length) + "THE END"
    model.script, model.tokens_per_second = lambda request: Reply(text), length / 2

    await stage.owner.says("hi", expecting="THE END")
    await stage.settled()

    shown = "\n".join(stage.owner.transcript)
    assert re.findall(r"w\d+x", shown) == re.findall(r"w\d+x", text)
    assert "```" not in shown
    assert len(stage.owner.messages) >= 5
    assert not any(message.buttons for message in stage.owner.messages)
    assert stage.platform.refusals == []


@pytest.mark.slow
async def test_awkward_text_breaks_no_limit_and_loses_nothing(stage, model):
    text = f"```\n{'x' * 13000}\n```\n{'😀' * 3000} `a_b < c & d` **unclosed END"
    model.script = lambda request: Reply(text)
    await stage.start()

    await stage.owner.says("hi", expecting="END")
    await stage.settled()

    shown = "".join(stage.owner.transcript)
    assert (shown.count("x"), shown.count("😀")) == (13000, 3000)
    assert shown.endswith("a_b < c & d **unclosed END")
    assert stage.platform.refusals == []


async def test_an_answer_pings_nobody(stage, model):
    calls = f"@everyone @here <!channel> <!here> <@{stage.friend.id}> <@&77> END"
    model.script = lambda request: Reply(calls)
    await stage.start()

    answer = await stage.owner.says("hi", expecting="END")

    assert re.findall(r"\w+", answer) == re.findall(r"\w+", calls)
    assert stage.platform.pings == []


@pytest.mark.parametrize("in_group", [False, True])
async def test_a_reply_and_a_press_name_the_message_as_send_did(stage, in_group):
    person = stage.owner.at(stage.platform.new_group()) if in_group else stage.owner
    async with recording(stage) as (channel, heard):
        person.send("first", mention=in_group)
        first = await heard.hears("first")
        card = Outgoing(Styled("card"), (Button("Go", "/go"),))
        sent = [await channel.send(first.conversation, card) for _ in range(2)]

        person.reply("that one", to=person.messages[0])
        person.press_data("/go", on=person.messages[1])

        # Slack's threads are one deep, so a reply in one can name only its first message.
        flat = in_group and stage.platform.name == "slack"
        assert first.reply_to is None
        assert (await heard.hears("/go")).reply_to == sent[1]
        assert (await heard.hears("that one")).reply_to == (person.watching[1] if flat else sent[0])


async def test_a_file_can_be_downloaded(stage):
    upload = Upload("notes.txt", "text/plain", "thé\n".encode() * 1000)
    await stage.start()

    await stage.owner.says("look", uploads=[upload])

    (attachment,) = stage.parts[TurnRecords].get(1).attachments
    data = await stage.channels[stage.platform.name].download(attachment)
    assert Upload(attachment.name, attachment.media_type, data) == upload
    assert attachment.size == len(data)


async def test_a_document_and_a_picture_go_out(stage):
    Image.new("RGB", (80, 60)).save(png := io.BytesIO(), "PNG")
    files = [File("fix.diff", b"-a\n+b\n"), File("fix.png", png.getvalue(), is_picture=True)]
    await stage.start()

    for file in files:
        await stage.channels[stage.platform.name].send(
            stage.owner.id, Outgoing(Styled(), file=file)
        )

    assert [m.files for m in stage.owner.messages] == [{file.name: file.data} for file in files]

"""Pictures: what the model is sent, follow-ups, and the daily budget."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from PIL import Image

from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.core.delivery.post import Reply as Card
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import Exchange, Turn
from hydra_gateway.features.chat.attachments import picture_in_question
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.provider import Message, Picture
from hydra_gateway.tools.files.pictures import BadPicture, prepared
from tests.rig.claude import Claude
from tests.rig.loopback import until
from tests.rig.model import Reply, content_of
from tests.support.coding import give_opencode
from tests.support.pictures import colour_of, encoded, opened, picture, show

ORIENTATION, MAKER = 0x0112, 0x010F


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_picture_is_turned_upright_shrunk_and_stripped(kind):
    sideways = Image.new("RGB", (2000, 200), "blue")
    sideways.paste("red", (0, 0, 1000, 200))
    exif = Image.Exif()
    exif[ORIENTATION], exif[MAKER] = 6, "PrivateMaker"
    data = encoded(sideways, kind, exif=exif.tobytes(), comment="PrivateComment")
    assert b"Private" in data

    result = prepared(data)

    assert (opened(result).format, opened(result).size) == ("JPEG", (157, 1568))
    assert (colour_of(result, (80, 10)), colour_of(result, (80, 1500))) == ((1, 0, 0), (0, 0, 1))
    assert b"Private" not in result
    assert not opened(result).getexif()


@pytest.mark.parametrize(
    ("mode", "fill", "kind", "colour"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", (1, 1, 1)),
        ("LA", (0, 255), "PNG", (0, 0, 0)),
        ("I;16", 9000, "PNG", (0, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (1, 0, 0)),
        ("P", (0, 0, 255), "GIF", (0, 0, 1)),
    ],
)
def test_any_colour_mode_keeps_its_look(mode, fill, kind, colour):
    assert colour_of(prepared(encoded(Image.new(mode, (9, 9), fill), kind))) == colour


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(9000, 8000), (10_000, 10_000), (14_000, 14_000), (70_000, 1)])
def test_a_bomb_is_refused_by_its_header(size):
    header = encoded(Image.new("1", size), "PNG")[:100]
    with pytest.raises(BadPicture, match="too large"):
        prepared(header)


async def test_a_picture_goes_to_the_vision_model_with_the_conversation(unstarted, model):
    unstarted.env["HYDRA_VISION_MODEL"] = "llava"
    bot = await unstarted.start()
    await bot.admit(bot.friend, "guest")
    await bot.friend.says("hello there")

    assert await show(bot.friend, picture(), "what plant is this?") == "re: what plant is this?"

    before, request = model.requests
    assert (before.body["model"], request.body["model"]) == ("rig-model", "llava")
    assert "hello there" in request.text
    assert [colour_of(image) for image in request.images] == [(1, 0, 0)]
    assert "Vision: 1/50" in await bot.owner.says("/status")


async def test_formats_that_models_do_not_take_are_converted(bot, model):
    for kind in ("HEIF", "AVIF", "BMP", "TIFF"):
        bot.owner.mark_read()
        bot.telegram.chats.send_document(1001, "IMG_1", picture("blue", kind), "", f"{kind}?")
        await bot.owner.gets(f"re: {kind}?")
        (image,) = model.requests[-1].images
        assert (opened(image).format, colour_of(image)) == ("JPEG", (0, 0, 1))


@pytest.mark.slow
async def test_a_bad_picture_gets_one_reply_and_costs_nothing(bot, model):
    assert "damaged" in await show(bot.owner, picture()[:200])
    assert "too large" in await show(bot.owner, encoded(Image.new("1", (9000, 8000)), "PNG"))
    bot.owner.mark_read()
    bot.telegram.chats.send_document(
        1001, "a.heic", b"\0\0\0 ftypheic", "image/heic", "/fast what?"
    )
    assert "cannot open the picture" in await bot.owner.gets()

    assert model.requests == []
    assert "0/50" in await bot.owner.says("/vision_usage")


async def test_a_model_that_cannot_see_is_asked_once(bot, model):
    model.script = lambda request: Reply("image input is not supported", status=500)
    assert "HYDRA_VISION_MODEL" in await show(bot.owner, picture())
    assert len(model.requests) == 1


async def test_an_album_is_one_request_and_one_unit(bot, model):
    for colour, caption in (("red", ""), ("lime", "which is cheapest?"), ("blue", "")):
        update = bot.telegram.chats.send_photo(1001, picture(colour), caption, media_group_id="a")
        assert await until(lambda update=update: update.confirmed_at, 10)

    await bot.owner.gets("re: which is cheapest?")

    (request,) = model.requests
    assert [colour_of(image) for image in request.images] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert len(bot.owner.messages) == 1
    assert "1/50" in await bot.owner.says("/vision-usage")


async def test_a_picture_stays_for_three_turns_that_may_need_it(bot, model):
    await show(bot.owner, picture(), "/fast what is this?")
    await bot.restart()
    for text in ("what colour is it?", "thanks", "and how big is it?", "is it old?"):
        await bot.owner.says(text, expecting=f"re: {text}")

    assert [len(request.images) for request in model.requests] == [1, 1, 0, 1, 0]
    assert "no longer shown" in content_of(model.requests[-1].body["messages"][1])

    await show(bot.owner, picture())
    await show(bot.owner, picture(), "what is this?")
    await show(bot.owner, picture(), "is it bigger than the last?")
    await bot.owner.says("/new")
    await bot.owner.says("what colour is it?")
    assert [len(request.images) for request in model.requests[5:]] == [1, 1, 2, 0]


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("how much is the soup?", True),
        ("translate the second line", True),
        ("translate", True),
        ("translate to German", True),
        ("summarise in two lines", True),
        ("what does the asterisk mean?", True),
        ("who is he?", True),
        ("how do I pay?", True),
        ("how do I order from a menu like that?", True),
        ("hi, anything vegan?", True),
        ("¿hay postre?", True),
        ("thanks!", False),
        ("good morning", False),
        ("tell me a joke", False),
        ("what is the capital of France?", False),
        ("how do I boil an egg?", False),
    ],
)
def test_only_a_plainly_unrelated_message_goes_without_the_picture(text, needed):
    past = Exchange(1, Role.OWNER, Route.VISION, "what is this?", "A lunch menu.", None)
    turn = Turn("c", "c", "s", Role.OWNER, text, 0)
    assert bool(picture_in_question(turn, [past])) is needed


async def test_the_budget_counts_retries_and_lasts_until_local_midnight(unstarted, model):
    zone = "Pacific/Auckland"
    unstarted.env |= {"HYDRA_VISION_BUDGET": "2", "HYDRA_TIMEZONE": zone}
    evening = datetime.now(ZoneInfo(zone)).replace(hour=23, minute=50).timestamp()
    unstarted.skew = evening - time.time()
    bot = await unstarted.start()
    model.fail_next(1, 502)
    await show(bot.owner, picture(), "one", "re: one")
    await bot.restart()

    assert "vision budget is used up (2/2" in await show(bot.owner, picture(), "two")
    assert len(model.requests) == 2
    assert await bot.owner.says("what colour is it?") == "re: what colour is it?"
    assert model.requests[-1].images == []

    bot.skew += 15 * MINUTE
    await show(bot.owner, picture(), "three", "re: three")
    assert "1/2" in await bot.owner.says("/vision-usage")


async def test_a_follow_up_that_runs_out_of_budget_midway_is_still_answered(unstarted, model):
    unstarted.env["HYDRA_VISION_BUDGET"] = "2"
    bot = await unstarted.start()
    await show(bot.owner, picture())
    model.fail_next(1, 502)

    assert await bot.owner.says("what colour is it?") == "re: what colour is it?"
    assert [len(request.images) for request in model.requests] == [1, 1, 0]


async def test_two_people_cannot_both_spend_the_last_request(unstarted, model):
    unstarted.env["HYDRA_VISION_BUDGET"] = "1"
    bot = await unstarted.start()
    await bot.admit(bot.friend, "guest")
    people = (bot.owner, bot.friend)
    model.gate.clear()

    for person in people:
        person.platform.chats.send_photo(person.number, picture())

    assert await until(lambda: any("used up" in str(each.transcript) for each in people), 15)
    assert await until(lambda: len(model.requests) == 1, 15)


@pytest.mark.parametrize("value", ["0", "lots"])
async def test_vision_can_be_off_while_text_works(unstarted, model, value):
    unstarted.env["HYDRA_VISION_BUDGET"] = value
    bot = await unstarted.start()
    assert "HYDRA_VISION_BUDGET" in await show(bot.owner, picture(), expecting="Vision is off")
    await bot.owner.says("hi", expecting="re: hi")
    assert len(model.requests) == 1


async def test_a_turn_that_asks_many_times_pays_for_each_and_falls_back_once(unstarted, model):
    class Looks:
        async def run(self, turn, progress):
            seen = [Message("user", "next?", (Picture("image/jpeg", picture()),))]
            answers = [await bot.parts[ModelCaller].ask("Look.", seen, progress) for _ in range(6)]
            return Card(f"{answers.count('Claude here')} answers")

    async with Claude() as claude:
        unstarted.env |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        unstarted.env |= {"HYDRA_CHAT_PROVIDERS": "openai,claude", "HYDRA_VISION_BUDGET": "10"}
        bot = await unstarted.start()
        bot.hydra.chat.runner = Looks()
        model.script = lambda request: Reply("insufficient_quota", status=429)

        await bot.owner.says("hi", expecting="6 answers")
        assert str(bot.owner.transcript).count("Switching to") == len(model.requests) == 1
        assert "Claude here" not in bot.owner.everything_shown

        await bot.owner.says("hi", expecting="vision budget is used up")
        assert len(model.requests) + len(claude.requests) == 10


async def test_the_agent_sees_pictures_for_chat_and_for_code(unstarted, shop, model):
    unstarted.env |= {"HYDRA_CHAT_PROVIDERS": "agent", "HYDRA_VISION_MODEL": "fake/m2"}
    bot = await unstarted.start()
    model.script = lambda r: Reply(f"{r.body['model']} saw {[*map(colour_of, r.images)]}")

    await show(bot.owner, picture(), "what plant is this?", "m2 saw [(1, 0, 0)]")
    assert model.requests[-1].tools == []

    bot.telegram.chats.send_document(1001, "a.heic", picture("blue", "HEIF"), "", "/code match it")
    await bot.owner.sees("m1 saw [(0, 0, 1)]")


async def test_a_picture_that_waits_for_consent_counts_only_when_sent(unstarted, shop, model):
    hosted = {"opencode": {"options": {"baseURL": model.base_url}}}
    give_opencode(unstarted, model=None, enabled_providers=["opencode"], provider=hosted)
    unstarted.env |= {"HYDRA_CHAT_PROVIDERS": "agent", "HYDRA_VISION_BUDGET": "1"}
    bot = await unstarted.start()
    model.script = lambda request: Reply("a red square")

    bot.telegram.chats.send_photo(1001, picture())
    await bot.owner.taps("Don't send", expecting="Nothing was sent")
    assert "0/1" in await bot.owner.says("/vision-usage")

    bot.telegram.chats.send_photo(1001, picture())
    await bot.owner.taps("Use OpenCode Zen", expecting="a red square")
    assert "1/1" in await bot.owner.says("/vision-usage")


async def test_a_provider_that_is_not_logged_in_costs_nothing(unstarted):
    unstarted.env["HYDRA_USE_COPILOT"] = "true"
    bot = await unstarted.start()
    assert "not logged in" in await show(bot.owner, picture())
    assert "0/50" in await bot.owner.says("/vision-usage")

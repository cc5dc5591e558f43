import re
from dataclasses import replace

import pytest

from hydra_channels.protocol import File, Pace
from hydra_channels.telegram.channel import LIMITS
from hydra_gateway.core.delivery import post
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.rate_limits import edit_gap
from tests.rig.flood import Flood
from tests.rig.loopback import until
from tests.rig.markup import utf16_len
from tests.rig.model import Reply
from tests.rig.scenarios import long_markdown
from tests.support.waits import PATIENCE, eventually


@pytest.mark.slow
async def test_a_long_reply_arrives_whole_with_no_429(unstarted, model):
    unstarted.limits, unstarted.telegram.flood = LIMITS, Flood()
    bot = await unstarted.start()
    text = long_markdown(20_000) + "THE END"
    model.script, model.tokens_per_second = lambda request: Reply(text), 1500

    await bot.owner.says("hi", expecting="THE END")

    shown = "\n".join(bot.owner.transcript)
    assert re.findall(r"w\d{4}x", shown) == re.findall(r"w\d{4}x", text)
    assert "```" not in shown
    assert [call for call in bot.telegram.calls if call.status >= 400] == []
    assert [message.silent for message in bot.owner.messages[:2]] == [False, True]
    assert not any(message.buttons for message in bot.owner.messages)


async def test_a_command_passes_the_answers_that_wait_for_the_platform(unstarted):
    unstarted.limits = replace(unstarted.limits, overall_pace=Pace(0.2))
    bot = await unstarted.start()
    crowd = [bot.person(number) for number in range(5001, 5101)]
    for person in crowd:
        bot.parts[Outbox].post(f"telegram:{person.id}", "news")

    await bot.owner.says("/status", expecting="Your role")

    assert not all(person.transcript for person in crowd)


def test_edits_slow_down_as_a_reply_grows():
    gaps = [edit_gap(1, edits) for edits in range(200)]
    assert gaps == sorted(gaps)
    assert gaps[0] == 1
    assert sum(gaps) > 30 * 60


@pytest.mark.slow
async def test_awkward_text_fits_and_code_stays_code(bot, model):
    text = f"```\n{'x' * 9000}\n```\n{'😀' * 3000} `a_b < c & d` **unclosed END"
    model.script = lambda request: Reply(text)
    await bot.owner.says("hi", expecting="END")
    await bot.settled()

    shown = "".join(bot.owner.transcript)
    assert (shown.count("x"), shown.count("😀")) == (9000, 3000)
    assert shown.endswith("a_b < c & d **unclosed END")
    for message in bot.owner.messages:
        assert utf16_len(message.text) <= 4096
        in_code = sum(e["length"] for e in message.raw.get("entities", []) if e["type"] == "pre")
        assert in_code == message.text.count("x")


async def test_refused_markup_is_sent_plain_with_its_links(bot, model):
    bot.telegram.refuses_entities = True
    model.script = lambda request: Reply("**see** [this](https://example.com/a)")
    assert await bot.owner.says("hi") == "see this (https://example.com/a)"


@pytest.mark.slow
async def test_a_429_silences_the_chat_for_its_wait_and_makes_no_second_copy(bot, model):
    model.script, model.tokens_per_second = lambda request: Reply("word " * 40 + "END"), 100
    bot.telegram.fail_next(status=429, method="editMessageText", retry_after=2)
    bot.owner.send("hi")
    assert await until(lambda: any(call.status == 429 for call in bot.telegram.calls), 10)
    bot.owner.send("/status")
    status = bot.telegram.chats.pending[-1]
    await bot.owner.sees("END")

    refused = next(call for call in bot.telegram.calls if call.status == 429)
    later = [c for c in bot.telegram.calls if c.at > refused.at and "chat_id" in c.params]
    assert later[0].at - refused.at >= 2
    assert status.confirmed_at < later[0].at
    assert sum("word" in text for text in bot.owner.transcript) == 1


async def test_replies_made_in_an_outage_arrive_when_it_ends(bot, model):
    model.gate.clear()
    bot.owner.send("hi")
    assert await until(lambda: model.requests, 10)
    await bot.telegram.unplug()
    model.gate.set()
    assert await until(lambda: "Not sent" in bot.log, 10)

    await bot.telegram.listen()

    assert await bot.owner.gets() == "re: hi"
    assert len(model.requests) == len(bot.owner.transcript) == 1


async def test_it_starts_without_telegram_and_spaces_out_its_tries(unstarted):
    unstarted.timing = replace(unstarted.timing, longest_retry=20)
    unstarted.telegram.fail_next(6, method="getMe")
    bot = await unstarted.start()

    assert await bot.owner.says("ping") == "re: ping"
    times = [call.at for call in bot.telegram.calls_to("getMe")]
    assert times[6] - times[5] >= 0.75 * 0.02 * 2**5


async def test_a_poll_that_is_never_answered_is_replaced(unstarted):
    unstarted.telegram.polls_to_swallow = 1
    bot = await unstarted.start()
    assert await bot.owner.says("ping") == "re: ping"


async def test_a_second_poller_is_reported_and_nothing_is_dropped(unstarted):
    unstarted.owner.send("ping")
    unstarted.telegram.fail_next(3, 409, "getUpdates")
    bot = await unstarted.start()

    assert await bot.owner.gets() == "re: ping"
    assert bot.log.count("something else is using this bot") == 1


async def test_a_deleted_message_is_replaced(bot, model):
    model.script, model.tokens_per_second = lambda request: Reply("word " * 40 + "END"), 100
    bot.owner.send("hi")
    first = await bot.owner.card("Stop")
    del bot.telegram.chats.messages[1001][int(first.id)]

    assert await bot.owner.gets("END") == "word " * 40 + "END"


async def test_a_blocked_bot_gives_up_without_another_model_call(bot, model):
    bot.telegram.blocked.add(1001)
    bot.owner.send("hi")
    assert await until(lambda: "blocked" in bot.log and model.requests[0].last_token_at, 10)
    await bot.settled()
    await bot.restart()
    bot.telegram.blocked.clear()

    assert await bot.owner.says("hello") == "re: hello"
    assert len(model.requests) == 2


async def test_typing_shows_while_there_is_no_text(bot, model):
    model.gate.clear()
    bot.owner.send("hi")
    assert await until(lambda: bot.telegram.calls_to("sendChatAction"), 10)
    assert bot.owner.transcript == []


async def test_no_secret_reaches_the_chat_or_the_log(unstarted, model):
    unstarted.env |= {"HYDRA_LOG_LEVEL": "debug", "HYDRA_AGENT": "true"}
    unstarted.limits = replace(unstarted.limits, edit_interval=0)
    bot, token = await unstarted.start(), unstarted.telegram.token
    model.script, model.tokens_per_second = lambda request: Reply(f"It is {token}, END"), 50
    assert await bot.owner.says("hi") == "It is [secret], END"
    model.script = lambda request: Reply(f"Wrong key {model.api_key}", status=401)
    assert "Wrong key [secret]" in await bot.owner.says("hi")
    bot.telegram.fail_next(10, method="getFile")
    bot.telegram.chats.send_photo(1001, b"picture", "/code look")
    await bot.owner.gets("could not be downloaded")

    for secret in (token[:6], token[11:17], model.api_key):
        assert secret not in bot.owner.everything_shown
        assert secret not in bot.log
        assert secret not in str(bot.query("SELECT answer FROM turns"))


async def test_conflicts_are_backed_off_from(unstarted, telegram):
    unstarted.timing = replace(unstarted.timing, longest_retry=20)
    telegram.fail_next(6, 409, "getUpdates")
    assert await (await unstarted.start()).owner.says("ping") == "re: ping"
    times = [call.at for call in telegram.calls_to("getUpdates")]
    assert times[6] - times[5] >= 0.75 * unstarted.timing.first_retry * 2**5


async def test_a_429_in_mid_stream_leaves_the_whole_answer_in_the_same_message(bot, model):
    text = "word " * 150 + "END"
    model.script, model.tokens_per_second = lambda request: Reply(text), 200
    bot.owner.send("hi")
    assert await until(lambda: len(bot.telegram.calls_to("editMessageText")) >= 2, PATIENCE, 0.001)
    bot.telegram.fail_next(status=429, method="editMessageText", retry_after=1)
    (growing,) = (message.id for message in bot.owner.messages)

    assert await bot.owner.gets("END") == text
    assert [message.id for message in bot.owner.messages] == [growing]


async def test_a_file_that_alone_fails_lets_later_answers_pass_and_still_arrives(bot):
    bot.telegram.fail_next(1000, method="sendDocument")
    bot.parts[Outbox].post("telegram:1001", post.Reply(file=File("a.txt", b"text")))
    assert await bot.owner.says("hi", "re: ") == "re: hi"
    await bot.owner.sees("The file a.txt is not getting through")
    await bot.restart()
    assert await bot.owner.says("again", "re: ") == "re: again"

    bot.telegram.stop_failing()

    assert await eventually(bot.owner.files) == {"a.txt": b"text"}
    await eventually(lambda: not any("keep trying" in text for text in bot.owner.transcript))


async def test_what_never_gets_through_ends_in_a_notice(unstarted):
    unstarted.timing = replace(unstarted.timing, longest_retry=0.001)
    bot = await unstarted.start()
    bot.telegram.fail_next(1000, method="sendDocument")
    bot.parts[Outbox].post("telegram:1001", post.Reply(file=File("a.txt", b"text")))

    notice = await bot.owner.sees("The file a.txt could not be delivered")
    assert await eventually(lambda: bot.owner.transcript == [notice])


async def test_an_answer_whose_edits_fail_is_sent_anew(bot, model):
    model.script, model.tokens_per_second = lambda request: Reply("word " * 40 + "END"), 100
    bot.telegram.fail_next(1000, method="editMessageText")
    assert await bot.owner.says("hi", "END") == "word " * 40 + "END"


async def test_a_long_outage_keeps_the_order(unstarted):
    unstarted.timing = replace(unstarted.timing, longest_retry=0.001)
    bot = await unstarted.start()
    bot.telegram.fail_next(61, method="sendMessage")
    for word in ("one", "two", "three"):
        bot.parts[Outbox].post("telegram:1001", word)
    await bot.owner.sees("three")
    assert bot.owner.transcript == ["one", "two", "three"]


@pytest.mark.parametrize("step", ["core.access.links.Links.home", "telegram.inbound._incoming"])
async def test_a_message_that_cannot_be_taken_in_holds_up_no_other(bot, monkeypatch, step):
    package = "hydra_channels" if step.startswith("telegram") else "hydra_gateway"
    with monkeypatch.context() as patch:
        patch.setattr(f"{package}.{step}", lambda *arguments: [][0])
        assert "Hydra" in await bot.owner.says("first")
    assert await bot.owner.says("second", "re: ") == "re: second"

from dataclasses import replace

import pytest

from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import give_opencode, last_prompt, steps

UNCLEAR = "make it purple"


async def test_history_is_kept_until_new(bot, model):
    await bot.owner.says("hi")
    assert model.requests[-1].size < 2000
    await bot.restart()
    await bot.owner.says("hello")
    said = [message["content"] for message in model.requests[-1].body["messages"][1:]]
    assert said == ["hi", "re: hi", "hello"]

    await bot.owner.says("/new")
    await bot.owner.says("thanks")
    assert len(model.requests[-1].body["messages"]) == 2


@pytest.mark.slow
async def test_history_shrinks_to_what_the_model_takes(bot, model):
    def script(request):
        too_long = len(request.text) > 20_000
        return Reply("maximum context length exceeded", status=400) if too_long else Reply("fine")

    model.script = script
    await bot.owner.says("/remember my dog is called Biscuit")
    for number in range(30):
        assert await bot.owner.says(f"/fast {number} " + "x" * 1000) == "fine"
    assert "28 xxx" in model.requests[-1].text
    assert "\n0 xxx" not in model.requests[-1].text
    assert all("Biscuit" in request.body["messages"][0]["content"] for request in model.requests)

    assert "Send something shorter" in await bot.owner.says("/fast " + "y" * 21_000)
    assert await bot.owner.says("/fast and now?") == "fine"
    assert "yyy" not in model.requests[-1].text


@pytest.mark.parametrize(
    ("reply", "explanation", "calls"),
    [
        (Reply("bad key", status=401), "HYDRA_CHAT_API_KEY", 1),
        (Reply("no such model", status=404), "HYDRA_CHAT_MODEL", 1),
        (Reply("You exceeded your current quota", status=429), "quota is used up", 1),
        (Reply("slow", status=429, headers={"Retry-After": "3600"}), "Try again in 60 min", 1),
        (Reply("overloaded", status=503), "busy or down", 4),
        (Reply("half an answer", cut_after=2), "incomplete", 1),
        (Reply(""), "empty answer", 1),
    ],
)
async def test_an_error_is_explained_and_stays_out_of_history(
    bot, model, reply, explanation, calls
):
    echo, model.script = model.script, lambda request: reply
    await bot.owner.says("/fast doomed", expecting=explanation)
    assert len(model.requests) == calls

    model.script = echo
    await bot.owner.says("hi", expecting="re: hi")
    assert "doomed" not in model.requests[-1].text


async def test_a_passing_failure_is_waited_out(bot, model):
    model.fail_next(2, 502)
    assert await bot.owner.says("hi") == "re: hi"


async def test_an_unreachable_server_is_named(bot, model):
    await model.unplug()
    assert "cannot be reached" in await bot.owner.says("hi")
    await model.listen()


async def test_a_hung_model_times_out_and_frees_the_chat(unstarted, model):
    unstarted.timing = replace(unstarted.timing, model_silence=0.5)
    bot = await unstarted.start()
    model.script = lambda request: Reply("one word", hang_after=1)

    await bot.owner.says("hi", expecting="silent")
    assert await until(lambda: model.requests[0].abandoned, 5)


async def test_the_model_hands_an_unclear_message_to_the_agent(coder, model):
    def script(request):
        if "hand_over" in request.tools:
            return Reply(tool_calls=[("hand_over", {"to": "code"})])
        return Reply("agent here" if "bash" in request.tools else "chat here")

    model.script = script
    await coder.owner.says("/fast the header is too pale")
    await coder.owner.says(UNCLEAR, expecting="agent here")

    assert len(model.requests) == 3
    assert "the header is too pale" in last_prompt(model)
    assert last_prompt(model).endswith(UNCLEAR)


async def test_a_model_without_tools_hands_over_in_words(bot, model):
    def script(request):
        return (
            Reply("model does not support tools", status=400) if request.tools else Reply("/code")
        )

    model.script = script
    assert "OpenCode is not installed" in await bot.owner.says(UNCLEAR)
    assert "/code" not in bot.owner.everything_shown

    model.script = steps("/coda is a folder")
    assert await bot.owner.says(UNCLEAR) == "/coda is a folder"
    assert model.requests[-1].tools == []


async def test_what_cannot_be_read_gets_one_reply_and_no_model_call(bot, model):
    voice = {"file_id": "v", "file_unique_id": "v", "duration": 8, "mime_type": "audio/ogg"}
    bot.owner.send("", voice=voice)
    assert "send text" in await bot.owner.gets()
    video = voice | {"width": 1, "height": 1, "mime_type": "video/mp4", "file_size": 25 * 2**20}
    bot.owner.send("", video=video)
    assert "20 MB" in await bot.owner.gets()

    assert model.requests == []


async def test_a_rate_limit_that_links_to_billing_is_waited_out(bot, model):
    said = "Rate limit reached. Try again in 2s. Upgrade at https://example.com/settings/billing"
    replies = iter([Reply(said, status=429), Reply("fine")])
    model.script = lambda request: next(replies)

    assert await bot.owner.says("hi") == "fine"


async def test_the_agents_own_copilot_model_chats_with_owners_only(unstarted, shop, model):
    options = {"baseURL": model.base_url, "apiKey": "test"}
    copilot = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m1": {}}}
    give_opencode(
        unstarted,
        model="github-copilot/m1",
        enabled_providers=["github-copilot"],
        provider={"github-copilot": copilot},
    )
    unstarted.env["HYDRA_CHAT_PROVIDERS"] = "agent"
    bot = await unstarted.start()
    await bot.admit(bot.friend, "guest")
    model.script = lambda request: Reply("from the subscription")

    await bot.friend.says("hi", expecting="Copilot, which is for owners")
    assert model.requests == []
    await bot.owner.says("hi", expecting="from the subscription")


async def test_after_a_model_times_out_the_next_message_is_answered(unstarted, model):
    unstarted.timing = replace(unstarted.timing, model_silence=1)
    bot, echo = await unstarted.start(), model.script
    model.script = lambda r: echo(r) if "hi" in r.text.split() else Reply("one word", hang_after=1)
    bot.owner.send("tell me a story")
    await bot.owner.says("hi", expecting="re: hi")
    await bot.owner.sees("silent")

"""Claude's API, usage, and the order in which providers answer."""

from email.utils import formatdate
from types import SimpleNamespace

import pytest

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import load_settings
from hydra_gateway.features.chat.claude import cost_of
from hydra_gateway.features.chat.errors import classify_error, reason_in
from hydra_gateway.features.chat.provider import Remedy
from hydra_gateway.features.chat.provider_order import ProviderOrder
from tests.rig.claude import TOKENS_CACHED, TOKENS_IN, TOKENS_OUT, Claude
from tests.rig.model import Reply
from tests.support.pictures import picture, show

USAGE = "SELECT cost, tokens_in, tokens_out FROM turns ORDER BY id DESC LIMIT 1"
NO_QUOTA = Reply("You exceeded your current quota", status=429)


@pytest.fixture
async def claude(unstarted):
    async with Claude() as claude:
        unstarted.env |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        yield claude


@pytest.fixture
async def on_claude(unstarted, claude):
    unstarted.env = {k: v for k, v in unstarted.env.items() if not k.startswith("HYDRA_CHAT_")}
    return await unstarted.start()


@pytest.fixture
async def with_fallback(unstarted, claude):
    unstarted.env |= {"HYDRA_CHAT_PROVIDERS": "openai, claude", "HYDRA_VISION_MODEL": "llava"}
    return await unstarted.start()


async def test_claude_chats_sees_and_counts_tokens(on_claude, claude):
    assert await on_claude.owner.says("hi") == "Claude here"
    cost = pytest.approx((3 * TOKENS_IN + 0.3 * TOKENS_CACHED + 15 * TOKENS_OUT) / 1e6)
    assert on_claude.query(USAGE) == [(cost, TOKENS_IN + TOKENS_CACHED, TOKENS_OUT)]

    assert await show(on_claude.owner, picture()) == "Claude here"
    assert await on_claude.owner.says("what colour is it?") == "Claude here"
    kinds = [[block["type"] for block in m["content"]] for m in claude.requests[-1]["messages"]]
    assert kinds == [["text"], ["text"], ["image", "text"], ["text"], ["text"]]

    claude.stop_reason = "max_tokens"
    assert "ran out of room" in await on_claude.owner.says("/fast go on")


async def test_claude_hands_over(on_claude, claude):
    claude.script = lambda body: Reply(tool_calls=[("hand_over", {"to": "code"})])
    assert "OpenCode is not installed" in await on_claude.owner.says("make it purple")


async def test_claude_makes_several_calls_in_one_answer(on_claude, claude):
    calls = [("remember", {"text": "ich nutze pnpm"}), ("schedule", {"text": "x", "in_minutes": 5})]
    claude.script = lambda body: Reply(tool_calls=calls)
    await on_claude.owner.says("merk dir pnpm und erinnere mich gleich", "Schedule this?")
    await on_claude.owner.sees("Noted: ich nutze pnpm")


async def test_claudes_errors_are_sorted(on_claude, claude):
    for reply, explanation, calls in [
        (Reply("invalid x-api-key", status=401), "Check ANTHROPIC_API_KEY", 1),
        (Reply("model: claude-9", status=404), "HYDRA_CLAUDE_MODEL", 1),
        (Reply("Your credit balance is too low", status=400), "quota is used up", 1),
        (Reply("prompt is too long: 9 tokens > 8 maximum", status=400), "something shorter", 2),
        (Reply("rate", status=429, headers={"retry-after": "600"}), "Try again in 10 min", 1),
        (Reply("Overloaded", status=529), "busy or down", 4),
        (Reply("half an answer", cut_after=2), "incomplete", 1),
    ]:
        claude.requests.clear()
        claude.script = lambda body, reply=reply: reply
        await on_claude.owner.says("/fast doomed", expecting=explanation)
        assert len(claude.requests) == calls, explanation

    claude.script = lambda body: Reply("fine")
    claude.stream_errors = ["overloaded_error", "api_error"]
    assert await on_claude.owner.says("hi") == "fine"
    claude.stream_errors = ["invalid_request_error"]
    assert "refused the request" in await on_claude.owner.says("hi")


async def test_usage_and_cost_are_recorded(bot, model):
    model.script = lambda request: Reply("12345678", cost=0.25)
    await bot.owner.says("hi")
    assert bot.query(USAGE) == [(0.25, model.requests[0].size // 4, 2)]

    model.script = lambda request: Reply("fine", cost=-1)
    await bot.owner.says("hi")
    assert bot.query(USAGE)[0][0] is None


@pytest.mark.parametrize("words", ["Unknown parameter: stream_options", "Bad Request"])
async def test_a_server_that_rejects_the_usage_option_is_asked_without(bot, model, words):
    model.script = lambda r: Reply(words, status=422) if "stream_options" in r.body else Reply("ok")

    assert [await bot.owner.says("hi") for _ in range(2)] == ["ok", "ok"]
    assert len(model.requests) == 3


async def test_an_unrelated_refusal_does_not_turn_usage_or_tools_off(bot, model):
    model.script = lambda request: Reply("Content was flagged", status=400)
    assert "flagged" in await bot.owner.says("make it purple")

    model.script = lambda request: Reply("ok")
    await bot.owner.says("make it purple")
    assert {"stream_options", "tools"} <= model.requests[-1].body.keys()


async def test_without_a_list_nothing_falls_back(claude, bot, model):
    model.script = lambda request: NO_QUOTA

    assert "quota is used up" in await show(bot.owner, picture())

    await bot.settled()
    assert (len(bot.owner.messages), len(model.requests), claude.requests) == (1, 1, [])


async def test_fallback_follows_the_list_and_says_so(with_fallback, model, claude):
    owner = with_fallback.owner
    assert await owner.says("hi") == "re: hi"
    assert "then claude (claude-sonnet-4-6, paid)" in await owner.says("/status")

    model.script = lambda request: NO_QUOTA
    await show(owner, picture(), expecting="Claude here")

    notice = await owner.sees("Switching to claude (claude-sonnet-4-6, paid)")
    assert "quota is used up" in notice
    assert model.requests[-1].body["model"] == "llava"
    assert [body["model"] for body in claude.requests] == ["claude-sonnet-4-6"]
    assert "2/50" in await owner.says("/vision-usage")


async def test_nothing_falls_back_once_text_was_shown(with_fallback, model, claude):
    model.script = lambda request: Reply("half an answer", cut_after=2)
    await with_fallback.owner.says("hi", expecting="incomplete")
    assert claude.requests == []


async def test_a_bad_setting_never_moves_chat_quietly(unstarted, claude):
    unstarted.env["HYDRA_CHAT_BASE_URL"] = "localhost"
    bot = await unstarted.start()
    await bot.owner.sees("HYDRA_CHAT_BASE_URL")
    assert "HYDRA_CHAT_BASE_URL should be" in await bot.owner.says("hi")
    assert claude.requests == []

    bot.env["HYDRA_CHAT_PROVIDERS"] = "openai,claude"
    await bot.restart()
    await bot.owner.says("hi", expecting="Claude here")
    assert "HYDRA_CHAT_BASE_URL should be" in await bot.owner.sees("Switching to claude")


async def test_copilot_is_for_owners_and_waits_for_its_login(unstarted, claude, model):
    unstarted.env["HYDRA_USE_COPILOT"] = "on"
    bot = await unstarted.start()
    await bot.admit(bot.friend, "guest")

    assert "/copilot_login" in await bot.owner.says("hi")
    assert await bot.friend.says("hi") == "re: hi"
    assert (len(model.requests), claude.requests) == (1, [])


LOCAL = {"HYDRA_CHAT_BASE_URL": "http://127.0.0.1:1/v1", "HYDRA_CHAT_MODEL": "m"}
HOSTED = LOCAL | {"HYDRA_CHAT_BASE_URL": "https://models.example/v1", "HYDRA_CHAT_API_KEY": "k"}
KEY = {"ANTHROPIC_API_KEY": "k"}


def listed(names):
    return {"HYDRA_CHAT_PROVIDERS": names}


@pytest.mark.parametrize(
    ("variables", "logged_in", "for_owners", "for_guests"),
    [
        ({}, False, "agent", "agent"),
        (LOCAL | KEY, False, "openai", "openai"),
        (LOCAL | KEY, True, "copilot", "openai"),
        (KEY, True, "copilot", "claude"),
        (LOCAL | {"COPILOT_GITHUB_TOKEN": "t"}, True, "openai", "openai"),
        (KEY | {"HYDRA_USE_COPILOT": "on"}, False, "copilot:off", "claude"),
        (LOCAL | {"HYDRA_USE_COPILOT": "perhaps"}, False, "copilot:off", "openai"),
        (LOCAL | {"HYDRA_GITHUB_CLIENT_ID": "a b"}, False, "openai", "openai"),
        (LOCAL | {"COPILOT_GITHUB_TOKEN": "a b"}, False, "openai", "openai"),
        (KEY | {"COPILOT_GITHUB_TOKEN": "a b"}, False, "copilot:off", "claude"),
        (LOCAL | {"ANTHROPIC_API_KEY": "a b"}, False, "openai", "openai"),
        ({"ANTHROPIC_API_KEY": "a b"}, False, "claude:off", "claude:off"),
        ({"ANTHROPIC_BASE_URL": "nowhere"}, False, "agent", "agent"),
        (LOCAL | KEY | listed("claude,openai"), True, "claude openai", "claude openai"),
        (
            LOCAL | KEY | listed("copilot,claude,openai"),
            True,
            "copilot claude openai",
            "openai claude",
        ),
        (HOSTED | listed("copilot,openai,agent"), True, "copilot openai agent", "agent openai"),
        (KEY | listed("copilot"), True, "copilot", "refused"),
        (KEY | listed("openai,claude"), False, "openai:off claude", "openai:off claude"),
        (KEY | listed("opnai"), False, "refused", "refused"),
    ],
)
def test_who_answers_whom(tmp_path, variables, logged_in, for_owners, for_guests):
    settings = load_settings({"HYDRA_HOME": str(tmp_path), **variables})
    given = {"agent": True, "openai": settings.chat_url, "claude": settings.claude_key}
    providers = {n: SimpleNamespace(role=Role.GUEST, available=True) for n in given if given[n]}
    providers["copilot"] = SimpleNamespace(role=Role.OWNER, available=logged_in)

    def order(role):
        try:
            choices = ProviderOrder(providers, settings).serving(role)
        except TurnError:
            return "refused"
        return " ".join(each.label + ("" if each.provider else ":off") for each in choices)

    assert (order(Role.OWNER), order(Role.GUEST)) == (for_owners, for_guests)


@pytest.mark.parametrize(
    ("status", "body", "retry_after", "remedy", "wait"),
    [
        (429, {"error": {"message": "You have reached your API usage limits"}}, "", "STOP", None),
        (429, {"error": {"message": "You exceeded your current quota"}}, "", "STOP", None),
        (429, [{"error": {"message": "current quota.\nPlease retry in 17.5s."}}], "", "WAIT", 17.5),
        (429, {}, "1.5", "WAIT", 1.5),
        (503, {}, formatdate(0, usegmt=True), "WAIT", 0),
        (503, {}, "soon", "WAIT", None),
        (504, {"error": {"message": "The request took too long"}}, "", "WAIT", None),
        (400, {"error": {"message": "x", "metadata": {"raw": "too long"}}}, "", "SHRINK", None),
        (422, {"detail": [{"loc": ["body"], "msg": "String is too long"}]}, "", "SHRINK", None),
    ],
)
def test_model_servers_errors_are_sorted(status, body, retry_after, remedy, wait):
    error = classify_error(status, reason_in(body), retry_after)
    assert (error.remedy, error.wait) == (Remedy[remedy], wait)
    assert "{" not in str(error)


def test_only_a_listed_claude_model_has_a_price():
    tokens = {"input_tokens": 10**6, "output_tokens": 10**6}
    assert cost_of("claude-haiku-4-5-20251001", tokens) == 6
    assert cost_of("claude-opus-4-99", tokens) is None
    assert cost_of("claude-haiku-4-5", {}) is None


async def test_an_answer_from_claude_that_breaks_off_is_still_paid_for(unstarted):
    async with Claude() as claude:
        claude.script = lambda body: Reply("word " * 100, cut_after=50)
        unstarted.env |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        unstarted.env["HYDRA_CHAT_PROVIDERS"] = "claude"
        bot = await unstarted.start()
        await bot.owner.says("hi", expecting="incomplete")

    ((cost, tokens),) = bot.query("SELECT cost, tokens_out FROM turns")
    assert (tokens, cost > 50 * 15 / 1e6) == (50, True)

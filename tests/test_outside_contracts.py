"""Answers from the services that are easy to miss, or that their libraries misread."""

import asyncio
from contextlib import asynccontextmanager, suppress
from email.utils import formatdate

import pytest

from hydra_channels.protocol import MenuEntry, Outgoing, Refused, Unavailable
from hydra_channels.styled import Styled
from hydra_channels.telegram.channel import TelegramChannel
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.chat.claude import cost_of
from hydra_gateway.features.chat.errors import reason_in, sort_error
from hydra_gateway.features.chat.provider import Remedy
from hydra_gateway.tools.forges.github import GitHub as Client
from hydra_gateway.tools.forges.github import GitHubError
from hydra_gateway.tools.forges.pulls import Pulls
from tests.rig.claude import Claude
from tests.rig.discord_rules import ApiError
from tests.rig.github import REPOSITORY, GitHub
from tests.rig.model import Reply
from tests.support.coding import git, make_repository
from tests.support.discord_adapter import Recorder
from tests.support.stage import eventually

ON_DISCORD = pytest.mark.parametrize("stage", ["discord"], indirect=True)
HELLO = Outgoing(Styled("hello"))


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


async def test_an_update_that_cannot_be_read_holds_up_no_other(telegram, channel):
    telegram.chats.say(1001, "before")
    telegram.chats.say(1001, "", dice={"emoji": "🎲"})  # As if `value` had become optional.
    telegram.chats.say(1001, "after")

    async with listening(channel, heard := Recorder()):
        assert await eventually(lambda: not telegram.chats.pending)

    assert heard.texts == ["before", "after"]
    assert "skipped" in heard.advice[0]


async def test_a_menu_is_cut_to_what_telegram_takes(telegram, channel):
    heard = Recorder()
    heard.menu = [MenuEntry(f"c{number}", "word " * number) for number in range(101)]
    async with listening(channel, heard):
        assert await eventually(lambda: telegram.commands)


@ON_DISCORD
async def test_a_role_outlasts_an_outage_of_its_discord_server(stage):
    discord = stage.platform
    guild = discord.world.new_guild()
    newcomer, former = stage.person(4004), stage.person(5005)
    discord.world.new_role(guild, "Team", 2002, 4004, 5005)
    stage.env |= {"DISCORD_GUILD_ID": str(guild.id), "DISCORD_ALLOWED_ROLES": "Team"}
    await stage.start()
    for person in (stage.friend, former):
        await person.says("hi", "re: hi")
    await stage.restart()
    await stage.owner.says("hi", "re: hi")
    del guild.members[5005]
    discord.socket.dispatch("GUILD_DELETE", {"id": str(guild.id), "unavailable": True})

    await newcomer.says("HTTP still knows me", "re: HTTP")
    await former.says("and me", "code is")
    for _ in range(2):
        discord.fail_next(("member",), ApiError(404, 10004, "Unknown Guild"))
    await stage.friend.says("nobody knows", "re: nobody knows")
    await stage.stranger.says("let me in", "code is")


@ON_DISCORD
async def test_a_message_from_a_server_that_the_bot_has_left_is_not_a_direct_one(stage):
    discord = stage.platform
    general = discord.world.channels[discord.new_group()]
    await stage.start()
    await stage.owner.says("hi", "re: hi")
    discord.socket.dispatch("GUILD_DELETE", {"id": str(general.guild.id)})

    stage.owner.at(general.id).send("in public")
    await stage.owner.says("in private", "re: in private")

    assert (stage.owner.transcript, discord.shown(general.id)) == (["re: hi", "re: in private"], [])


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_a_reply_outlasts_a_network_that_slack_does_not_allow(stage):
    await stage.start()
    stage.platform.fail_next(("chat.postMessage",), "accesslimited")
    await stage.owner.says("/vision-usage", "requests used today")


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
    error = sort_error(status, reason_in(body), retry_after)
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


@pytest.fixture
async def github(tmp_path):
    async with GitHub(tmp_path) as github:
        yield github


@pytest.fixture
async def pulls(github, tmp_path):
    given = {"HOME": str(tmp_path), "GITHUB_TOKEN": github.token, "GITHUB_API_URL": github.url}
    client = Client(load_settings(given), Redactor(), Timing())
    yield Pulls(client)
    await client.close()


async def test_a_rate_limit_with_no_header_is_not_taken_for_a_lack_of_checks(github, pulls):
    github.refusals.append({})
    with pytest.raises(GitHubError, match="rate limit is used up"):
        await pulls.checks(REPOSITORY, "abc")


async def test_a_fine_grained_token_sees_ci_through_actions(github, pulls):
    github.scopes = None
    github.workflow_runs["abc"] = [
        {"name": name, "status": "completed", "conclusion": conclusion}
        for name, conclusion in (("lint", "success"), ("tests", "failure"), (None, "stale"))
    ]
    failed = [check.name for check in await pulls.checks(REPOSITORY, "abc") if check.failed]
    assert failed == ["tests", "CI"]


async def test_a_pull_request_fits_githubs_limits_and_a_refusal_names_its_field(github, pulls):
    make_repository(github.bare, {"app.py": ""})
    git(github.bare, "branch", "work")

    with pytest.raises(GitHubError, match="base: invalid"):
        await pulls.open(REPOSITORY, "work", "deleted", "Title", "")
    pull = await pulls.open(REPOSITORY, "work", "main", "long " * 99, "x" * 70_000)

    assert pull.title.startswith("long long")


async def test_a_web_page_in_place_of_the_api_names_the_setting(github, pulls):
    github.serves_a_page = True
    with pytest.raises(GitHubError, match="/api/v3"):
        await pulls.get(REPOSITORY, 1)

"""Each adapter says how its bot is set up, without connecting as a listener would."""

import pytest

from hydra_channels.protocol import BadCredentials, Unavailable
from hydra_gateway.base.platforms import configured_channels
from hydra_gateway.base.settings import load_settings
from tests.support.discord import DiscordPlatform
from tests.support.slack import SlackPlatform
from tests.support.stage import PLATFORMS
from tests.support.telegram import TelegramPlatform


@pytest.fixture
def check(tmp_path):
    async def check(platform, **more):
        settings = load_settings({"HYDRA_HOME": str(tmp_path)} | platform.env | more)
        channel = configured_channels(settings)[0][platform.name]
        try:
            return await channel.check()
        finally:
            await channel.close()

    return check


@pytest.mark.parametrize("name", PLATFORMS)
async def test_a_check_names_the_bot_or_the_token_that_is_wrong(check, name):
    async with PLATFORMS[name]() as platform:
        platform.new_group()
        standing = await check(platform)
        assert "hydra" in standing.name.lower() or "bot" in standing.name
        assert standing.link.startswith("https://")
        assert not standing.faults
        assert not platform.is_connected()

        for setting in (each for each in platform.env if each.endswith("TOKEN")):
            with pytest.raises(BadCredentials, match=setting):
                await check(platform, **{setting: platform.env[setting] + "x"})
    with pytest.raises(Unavailable):
        await check(platform)


async def test_telegram_reports_a_webhook_and_leaves_it(check):
    async with TelegramPlatform() as telegram:
        telegram.server.webhook, telegram.chats.privacy_mode = "https://example.com/hook", True
        webhook, privacy = (await check(telegram)).notes

    assert "webhook" in webhook
    assert "/setprivacy" in privacy
    assert [call.method for call in telegram.server.calls] == ["getMe", "getWebhookInfo"]


async def test_discord_reports_every_switch(check):
    async with DiscordPlatform() as discord:
        alone = await check(discord, DISCORD_GUILD_ID="1")
        assert alone.link.endswith("&permissions=309237746688")
        assert alone.link in alone.faults[0]
        assert "DISCORD_GUILD_ID" in alone.faults[1]

        guild = discord.world.new_guild()
        guild.denied.add("Attach Files")
        role = discord.world.new_role(guild, "Engineers")
        discord.socket.content_intent, discord.logins_left = False, 3
        discord.application = {"interactions_endpoint_url": "x", "bot_require_code_grant": True}
        roles = f"Engineers,{role},engineers"
        standing = await check(discord, DISCORD_GUILD_ID=str(guild.id), DISCORD_ALLOWED_ROLES=roles)

    expected = ["Content Intent", "Endpoint URL", "Code Grant", "60 minutes", '"engineers"']
    assert all(words in fault for words, fault in zip(expected, standing.faults, strict=True))
    assert "lacks Attach Files." in standing.notes[0]
    assert discord.socket.identifies == 0


async def test_slack_reports_missing_scopes_and_tokens_of_two_apps(check):
    async with SlackPlatform() as slack:
        slack.app_token = "xapp-1-A0OTHER-1-not-a-real-secret"
        assert "different Slack apps" in (await check(slack)).faults[0]

        slack.scopes -= {"users:read", "files:read"}
        (fault,) = (await check(slack)).faults

    assert "lacks files:read, users:read." in fault

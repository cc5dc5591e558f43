"""The one place that knows the platforms by name. A library is imported only when configured."""

from collections.abc import Iterator
from contextlib import contextmanager

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Channel
from hydra_gateway.base.identity import channel_of, local_id
from hydra_gateway.base.settings import Part, Problem, Settings


@frozen
class Guide:
    """How someone gets a bot on a platform, for `hydra-bot init`."""

    tokens: dict[str, str]
    """The name of each token's setting, with what the platform calls that token."""
    steps: str
    handout: tuple[str, str] | None = None
    """The package and name of a file that the steps need."""
    claim_link: str = ""
    """A link that sends the bot a code in one tap."""
    on_commands: str = ""
    """How commands are typed, if not as the terminal's advice shows them."""


GUIDES = {
    "telegram": Guide(
        {"TELEGRAM_BOT_TOKEN": "Bot token"},
        "Open https://t.me/BotFather, send /newbot, and choose a name. It answers with a token.",
        claim_link="{link}?start={code}",
    ),
    "discord": Guide(
        {"DISCORD_TOKEN": "Bot token"},
        "1. At https://discord.com/developers/applications, press New Application.\n"
        "2. Open Bot, turn on Message Content Intent, and save.\n"
        "3. Press Reset Token, and copy the token.",
    ),
    "slack": Guide(
        {"SLACK_BOT_TOKEN": "Bot token (xoxb-...)", "SLACK_APP_TOKEN": "App token (xapp-...)"},
        "1. At https://api.slack.com/apps, choose Create New App, From a manifest, and paste the "
        "manifest above.\n"
        "2. Under OAuth & Permissions, install the app and copy the Bot User OAuth Token.\n"
        "3. Under Basic Information, generate an app-level token with the scope connections:write.",
        handout=("hydra_channels.slack", "manifest.json"),
        on_commands="In Slack, start Hydra's commands with ! in place of /, as in !help.",
    ),
}


def configured_channels(settings: Settings) -> tuple[dict[str, Channel], list[Problem]]:
    """The channels that can run, and the problems that keep the others from running."""
    missing: list[Problem] = []
    channels: dict[str, Channel] = {}
    if settings.telegram_token and not settings.problem_with(Part.TELEGRAM):
        from hydra_channels.telegram.channel import API_URL, TelegramChannel

        channels["telegram"] = TelegramChannel(
            settings.telegram_token, settings.telegram_url or API_URL
        )
    if settings.discord_token and not settings.problem_with(Part.DISCORD):
        with _extra("discord", missing):
            from hydra_channels.discord.channel import DiscordChannel

            channels["discord"] = DiscordChannel(
                settings.discord_token,
                settings.discord_url,
                guild_id=settings.discord_guild,
                allowed_roles=settings.discord_roles,
                owners=[
                    local_id(each) for each in settings.owners if channel_of(each) == "discord"
                ],
            )
    if settings.slack_bot_token and not settings.problem_with(Part.SLACK):
        with _extra("slack", missing):
            from hydra_channels.slack.channel import SlackChannel

            channels["slack"] = SlackChannel(
                settings.slack_bot_token, settings.slack_app_token, settings.slack_url
            )
    return channels, missing


def extras_needed(settings: Settings) -> list[str]:
    wanted = {"discord": settings.discord_token, "slack": settings.slack_bot_token}
    return [extra for extra, token in wanted.items() if token]


@contextmanager
def _extra(name: str, missing: list[Problem]) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        advice = f"Start with scripts/start.sh, or in the checkout run: pip install '.[{name}]'"
        missing.append(Problem(Part(name), f"{name.capitalize()}'s library is missing. {advice}"))

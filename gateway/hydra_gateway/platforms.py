"""The one place that knows the platforms by name. A library is imported only when configured."""

from hydra_channels.protocol import Channel
from hydra_gateway.settings import Part, Settings


def configured_channels(settings: Settings) -> dict[str, Channel]:
    channels: dict[str, Channel] = {}
    if settings.telegram_token and not settings.problem_with(Part.TELEGRAM):
        from hydra_channels.telegram.channel import API_URL, TelegramChannel

        channels["telegram"] = TelegramChannel(
            settings.telegram_token, settings.telegram_url or API_URL
        )
    return channels

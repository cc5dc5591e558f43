"""Asking Telegram how the bot is set up, without polling."""

from telegram import Bot

from hydra_channels.protocol import SetupReport
from hydra_channels.telegram.privacy import ADVICE

_WEBHOOK = (
    "Another program has set a webhook on this bot. Hydra removes it on connecting, which cuts "
    "that program off. If it is still in use, give Hydra its own bot in TELEGRAM_BOT_TOKEN."
)
_NO_GROUPS = "This bot cannot be added to groups. To allow it, send /setjoingroups to @BotFather."


async def check(bot: Bot) -> SetupReport:
    me = await bot.get_me()
    notes = [_WEBHOOK] if (await bot.get_webhook_info()).url else []
    if me.can_join_groups is False:
        notes.append(_NO_GROUPS)
    elif not me.can_read_all_group_messages:
        notes.append(ADVICE)
    return SetupReport(me.name, me.link or "", notes=tuple(notes))

"""Fetching updates. One that the library cannot read must not hold up those behind it."""

import warnings
from typing import Any

from telegram import Bot, Update

from hydra_channels.protocol import Listener
from hydra_channels.telegram.inbound import UPDATE_KINDS
from hydra_channels.unreadable import UNREADABLE, skipping_unreadable


async def fetch(bot: Bot, offset: int | None, wait: int, listener: Listener) -> list[Update]:
    try:
        return list(await bot.get_updates(offset, timeout=wait, allowed_updates=UPDATE_KINDS))
    except UNREADABLE:  # Telegram drops required fields at times, and then the whole batch fails.
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")
        batch = await bot.do_api_request("getUpdates", {"offset": offset})
    return [_read(each, bot, listener) for each in batch]


def _read(fields: dict[str, Any], bot: Bot, listener: Listener) -> Update:
    with skipping_unreadable("Telegram", listener):
        return Update.de_json(fields, bot)
    return Update(fields["update_id"])

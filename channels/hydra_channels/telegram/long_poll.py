"""Fetching updates. One that the library cannot read must not hold up those behind it."""

import logging
import warnings
from typing import Any

from telegram import Bot, Update

from hydra_channels.protocol import Listener
from hydra_channels.telegram.inbound import UPDATE_KINDS

log = logging.getLogger(__name__)

_UNREADABLE = (TypeError, KeyError, ValueError, AttributeError)
_SKIPPED = (
    "Hydra skipped a Telegram message of a kind that it cannot read. If it was meant for Hydra, "
    "send it again as plain text. Upgrading Hydra may help."
)


async def fetch(bot: Bot, offset: int | None, wait: int, listener: Listener) -> list[Update]:
    try:
        return list(await bot.get_updates(offset, timeout=wait, allowed_updates=UPDATE_KINDS))
    except _UNREADABLE:  # Telegram drops required fields at times, and then the whole batch fails.
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")
        batch = await bot.do_api_request("getUpdates", {"offset": offset})
    return [_read(each, bot, listener) for each in batch]


def _read(fields: dict[str, Any], bot: Bot, listener: Listener) -> Update:
    try:
        return Update.de_json(fields, bot)
    except _UNREADABLE as error:
        log.warning("Update %s cannot be read: %r", fields["update_id"], error)
        listener.notify_owners(_SKIPPED)
        return Update(fields["update_id"])

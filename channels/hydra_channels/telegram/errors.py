"""python-telegram-bot's errors, as the protocol's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from telegram import error

from hydra_channels.protocol import (
    BadCredentials,
    ChannelError,
    MessageGone,
    Moved,
    Refused,
    SlowDown,
    Unavailable,
    group_conversation,
)

_GONE = ("message to edit not found", "message can't be edited", "message_id_invalid")
_TOO_LARGE = re.compile(r"(Request Entity|Content) Too Large")
_BAD_TOKEN = "Telegram does not accept TELEGRAM_BOT_TOKEN. Copy the token from @BotFather again."
_IN_USE = "something else is using this bot: stop the other program, or give Hydra its own bot"


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except error.TelegramError as fault:
        if "not modified" not in fault.message.lower():
            raise _translate(fault) from None


def _translate(fault: error.TelegramError) -> ChannelError:
    reason = fault.message
    if _TOO_LARGE.match(reason):  # The library takes it for a fault of the network.
        return Refused("it is too large for Telegram")
    if _is_from_elsewhere(fault):
        status = reason.partition(". Parsing")[0]  # The rest is the whole page.
        return Unavailable(f"the answer is not from Telegram's Bot API: {status}")
    match fault:
        case error.RetryAfter(retry_after=wait):
            return SlowDown(wait.total_seconds() if isinstance(wait, timedelta) else wait)
        case error.InvalidToken():  # Its own text quotes the token.
            return BadCredentials(_BAD_TOKEN)
        case error.Conflict():
            return Unavailable(_IN_USE)
        case error.ChatMigrated():
            return Moved(group_conversation(fault.new_chat_id))
        case error.BadRequest() if any(phrase in reason.lower() for phrase in _GONE):
            return MessageGone(reason)
        case error.BadRequest() | error.Forbidden():
            return Refused(reason)
    return Unavailable(reason)


def _is_from_elsewhere(fault: error.TelegramError) -> bool:
    """Whether the error came from something other than Telegram.

    The library goes by the status even for a proxy's page, which it could not parse.
    """
    return isinstance(fault.__cause__, error.TelegramError)

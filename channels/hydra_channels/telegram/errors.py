"""python-telegram-bot's errors, as the protocol's."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from telegram import error

from hydra_channels.protocol import (
    BadCredentials,
    MessageGone,
    Moved,
    Refused,
    SlowDown,
    Unavailable,
    group_conversation,
)

_GONE = ("message to edit not found", "message can't be edited", "message_id_invalid")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except error.RetryAfter as flood:
        wait = flood.retry_after
        raise SlowDown(wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except error.InvalidToken:  # Its own text quotes the token.
        raise BadCredentials(
            "Telegram does not accept TELEGRAM_BOT_TOKEN. Copy the token from @BotFather again."
        ) from None
    except error.Conflict:
        raise Unavailable(
            "something else is using this bot: stop the other program, or give Hydra its own bot"
        ) from None
    except error.BadRequest as refusal:  # A kind of NetworkError, so it has to come first.
        reason = refusal.message.lower()
        if "not modified" not in reason:
            gone = any(phrase in reason for phrase in _GONE)
            raise (MessageGone if gone else Refused)(refusal.message) from None
    except error.ChatMigrated as migration:
        raise Moved(group_conversation(migration.new_chat_id)) from None
    except error.Forbidden as refusal:
        raise Refused(refusal.message) from None
    except error.TelegramError as fault:
        raise Unavailable(fault.message) from None

"""Finding the bot's own unrecorded messages, though no bot can read a chat.

Message ids count up, so a few can be tried. Taking the buttons off works only on the bot's own
message, and only if it has some.
"""

from collections.abc import Container
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from telegram import Bot, Message
from telegram.error import BadRequest

from hydra_channels.bounded import keep

_MOST_TRIED = 20
_MOST_RULED_OUT = 2000
_OLDEST = timedelta(days=14)  # The record of a much older one may have been dropped.
_SUPERGROUPS_BELOW = -(10**12)
_REPLACED = "(Replaced by a later message.)"


class Leftovers:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._ruled_out: dict[tuple[int, int], None] = {}
        self._undeleted: dict[tuple[int, int], None] = {}
        """Those whose buttons are off already, so that another try would not recognise them."""

    def rule_out(self, chat: int, message: int) -> None:
        """Note a message that came in or was sent, so that no try is spent on it."""
        keep(self._ruled_out, (_counter(chat), message), None, _MOST_RULED_OUT)

    def find(self, chat: int, before: int, recorded: Container[str]) -> list[str]:
        below = range(before - 1, 0, -1)
        gap = takewhile(lambda each: str(each) not in recorded, below)
        unknown = (each for each in gap if (_counter(chat), each) not in self._ruled_out)
        return [str(each) for each in islice(unknown, _MOST_TRIED)]

    async def clear(self, chat: int, target: int) -> None:
        if (chat, target) not in self._undeleted:
            try:
                message = await self._bot.edit_message_reply_markup(chat, target)
            except BadRequest:
                return
            if not isinstance(message, Message) or datetime.now(UTC) - message.date >= _OLDEST:
                return
            keep(self._undeleted, (chat, target), None, _MOST_RULED_OUT)
        try:
            await self._bot.delete_message(chat, target)
        except BadRequest:  # After 48 hours it can only be edited.
            await self._bot.edit_message_text(_REPLACED, chat, target)
        del self._undeleted[chat, target]


def _counter(chat: int) -> int:
    """A supergroup numbers its own messages. All the bot's other chats share one count."""
    return chat if chat < _SUPERGROUPS_BELOW else 0

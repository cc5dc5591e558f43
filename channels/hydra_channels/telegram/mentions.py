"""Whether a Telegram message is for Hydra, and what its sender wrote to it."""

import re
from collections.abc import Collection
from enum import Enum, auto

from telegram import Chat, Message, User

from hydra_channels.telegram import content

_COMMAND = re.compile(r"\s*(/[\w–—-]+)(?:@(\w+))?(?=[.,:!?]?(?:\s|$))")
_AT_THE_START = re.compile(r"^\0[^\0]*\0[,:]?\s*")
_LATER = re.compile(r" ?\0[^\0]*\0")


class Addressee(Enum):
    HYDRA = auto()
    ANOTHER_BOT = auto()
    THE_GROUP = auto()


def address(message: Message, bot: User, commands: Collection[str]) -> tuple[Addressee, str]:
    """Whom the message is for, and the sender's own words without the bot's name.

    A forward has no such words.
    """
    direct = message.chat.type == Chat.PRIVATE
    text, mentioned = ("", False) if message.forward_origin else _unmentioned(message, bot, direct)
    commanded = False
    if found := _COMMAND.match(text):
        if found[2] and found[2].lower() != (bot.username or "").lower():
            return Addressee.ANOTHER_BOT, text
        known = re.sub("[_–—]", "-", found[1][1:].lower()) in commands
        # "/roll 2d6" and "/tmp is full" would be taken for prose, and start work unasked.
        commanded = known or bool(found[2]) or not text[found.end() :].strip()
        text = found[1] + text[found.end() :]
    original = replied_to(message)
    answers = bool(original and original.from_user and original.from_user.id == bot.id)
    ours = direct or mentioned or commanded or answers
    return Addressee.HYDRA if ours else Addressee.THE_GROUP, text


def replied_to(message: Message) -> Message | None:
    """The message that this one really replies to.

    Telegram presents every message in a topic as a reply to the topic's opening.
    """
    original = message.reply_to_message
    return None if not original or original.forum_topic_created else original


def _unmentioned(message: Message, bot: User, direct: bool) -> tuple[str, bool]:
    def flag(words: str, user: int | None) -> str:
        is_ours = user == bot.id if user else words.lower() == bot.name.lower()
        return f"\0{words}\0" if is_ours else words  # Telegram lets no such character through.

    flagged = content.words(message, flag)
    text = _AT_THE_START.sub("", flagged)
    # In a direct chat a later one calls nobody, so it is part of a sentence.
    return text.replace("\0", "") if direct else _LATER.sub("", text), "\0" in flagged

"""Talking in a Telegram group."""

from tests.rig.chats import text_of
from tests.rig.loopback import until
from tests.support.people import PATIENCE, labels

GROUP = -500


async def in_group(bot, person, text, expecting="", group=GROUP, **extra):
    """The bot's answer to something said in a group."""
    chats = bot.telegram.chats
    read = {message["message_id"] for message in chats.bot_messages(group)}

    def answers():
        new = (m for m in chats.bot_messages(group) if m["message_id"] not in read)
        return [m for m in new if expecting in text_of(m) and "Stop" not in labels(m)]

    chats.say(group, text, user_id=person.id, **extra)
    assert await until(answers, PATIENCE, 0.005), chats.transcript(group)
    return answers()[0]

"""Talking in a Telegram group."""

GROUP = -500


async def in_group(person, text, expecting="", group=GROUP, topic=None, **fields):
    """The bot's answer to something said in a group."""
    there = person.at((group, topic))
    there.send(text, **fields)
    return await there.answer(expecting)

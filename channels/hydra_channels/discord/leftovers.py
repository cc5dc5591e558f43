"""Finding the bot's own unrecorded messages in a channel's history."""

from collections.abc import Container
from datetime import timedelta
from typing import Any

from discord.utils import snowflake_time

from hydra_channels.discord.rest import Rest
from hydra_channels.protocol import group_parts

_PAGE = 100  # The most that one call gives.
_OLDEST = timedelta(days=14)  # The record of a much older one may have been dropped.


async def find(
    rest: Rest, conversation: str, channel: int, before: int, recorded: Container[str]
) -> list[str]:
    """Later ones count too, since a repeated nonce makes `before` an early message."""
    async with rest.calling() as http:
        bot = (await http.get_user("@me"))["id"]
        latest: list[Any] = await http.logs_from(channel, _PAGE)
        if len(latest) == _PAGE:  # In a busy conversation, the look can come many messages late.
            latest += await http.logs_from(channel, _PAGE, min(before, int(latest[-1]["id"])))
    _, thread = group_parts(conversation) or (None, None)
    # A mention that got no thread is answered by replies in the open channel.
    mention = thread if thread and int(thread) != channel else None
    found = []
    for message in latest:
        number = int(message["id"])
        name = f"{channel}/{number}" if mention else str(number)
        is_old = snowflake_time(before) - snowflake_time(number) > _OLDEST
        if is_old or (name in recorded and number < before):
            break
        answers = message.get("message_reference", {}).get("message_id")
        if message["author"]["id"] == bot and message.get("components") and answers == mention:
            found.append(name)
    return [name for name in found if name not in recorded]

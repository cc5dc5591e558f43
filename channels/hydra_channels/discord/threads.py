"""Reading the thread that a message was written in."""

import re
from typing import Any

from hydra_channels.discord import content
from hydra_channels.discord.rest import Rest
from hydra_channels.protocol import Refused, Thread, ThreadMessage

_LATEST = 100  # The most that one call gives.
_WRITTEN = (0, 19, 20, 23)  # Plain messages, replies, and bots' answers to commands.
_UNREAD = "[Not readable without the Message Content Intent]"


async def read(rest: Rest, thread: str, before: str) -> Thread:
    async with rest.calling() as http:
        bot = (await http.get_user("@me"))["id"]
        channel: Any = await http.get_channel(thread)
        found: list[Any] = await http.logs_from(thread, _LATEST, before=before)
        if has_gap := len(found) == _LATEST:
            found += await http.logs_from(thread, 1, after=int(thread) - 1)
        elif not found and not await http.logs_from(thread, 1):  # Not even the mention.
            raise Refused('Hydra lacks the permission "Read Message History" there')
    messages = []
    try:  # A thread has the id of the message that it starts from.
        async with rest.calling() as http:
            found.append(await http.get_message(channel["parent_id"], thread))
    except Refused:  # A forum's post, or a thread that starts from nothing.
        title = (f"title:{thread}", "The thread's title", channel["name"])
        messages.append(ThreadMessage(*title, sender=channel.get("owner_id", "")))
    by_id = {int(each["id"]): each for each in found if each["type"] in _WRITTEN}
    messages += (_message(by_id[number], bot) for number in sorted(by_id))
    return Thread(messages, has_gap)


def _message(message: content.Json, bot: object) -> ThreadMessage:
    author, files = message["author"], content.files(message)
    names = {each["id"]: _name(each) for each in message.get("mentions", ())}
    text = re.sub(r"<@!?(\d+)>", lambda at: f"@{names.get(at[1], at[1])}", content.words(message))
    return ThreadMessage(
        message["id"],
        _name(author) + (" (bot)" if author.get("bot") else ""),
        text or ("" if files else _UNREAD),
        files,
        author["id"] == bot,
        "" if content.forwarded(message) else author["id"],
    )


def _name(user: content.Json) -> str:
    return str(user.get("global_name") or user["username"])

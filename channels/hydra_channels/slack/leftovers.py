"""Finding the bot's own unrecorded messages in a conversation's history."""

from collections.abc import Container

from hydra_channels.slack import history
from hydra_channels.slack.api import Api, Json

_OLDEST_SECONDS = 14 * 86400  # The record of a much older one may have been dropped.


async def find(
    api: Api, channel: str, thread: str | None, before: str, recorded: Container[str]
) -> list[str]:
    me = await api.identify()
    query = {"channel": channel, "oldest": f"{me.now - _OLDEST_SECONDS:.6f}"}
    if not before.startswith("F"):  # Or the one page could hold only later messages.
        query["latest"] = before
    messages: list[Json] = []
    if thread:
        async for page in history.pages(api, "conversations.replies", ts=thread, **query):
            messages += (each for each in page["messages"] if each["ts"] != thread)
    else:
        async for page in history.pages(api, "conversations.history", **query):
            messages = page["messages"]
            break
    own = {_id_of(each): each for each in messages if each.get("user") == me.user}
    stamps = {name: float(each["ts"]) for name, each in own.items()}
    end = stamps.get(before, me.now) if before.startswith("F") else float(before)
    start = max((at for name, at in stamps.items() if name in recorded and at < end), default=0)
    return [
        name
        for name, each in own.items()
        if start < stamps[name] < end
        and any(block["type"] == "actions" for block in each.get("blocks", ()))
    ]


def _id_of(message: Json) -> str:
    return str(message["files"][0]["id"] if message.get("files") else message["ts"])

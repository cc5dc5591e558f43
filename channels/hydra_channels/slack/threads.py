"""Reading the thread that a message was written in."""

import asyncio
import re

from hydra_channels.protocol import Thread, ThreadMessage, Unavailable
from hydra_channels.slack import content, history
from hydra_channels.slack.api import Api, Json
from hydra_channels.slack.inbound import is_written, message_id
from hydra_channels.source_text import paragraphs

_LATEST = 100
_MOST_NAMES = 30
_SECONDS = 60
_USER = re.compile(r"(?<=@)[UW][A-Z0-9]+\b")


async def read(api: Api, thread: str, before: str) -> Thread:
    (channel, first), last = thread.split(":"), before.split(":")[1]
    found: dict[str, Json] = {}  # Each page repeats the first message.
    try:
        async with asyncio.timeout(_SECONDS):
            query = {"channel": channel, "ts": first, "latest": last}
            async for page in history.pages(api, "conversations.replies", **query):
                found |= {each["ts"]: each | {"channel": channel} for each in page["messages"]}
    except TimeoutError:
        raise Unavailable("Slack took too long") from None
    said = [
        found[ts]
        for ts in sorted(found, key=float)
        if float(ts) < float(last)
        and (is_written(found[ts]) or found[ts].get("subtype") == "bot_message")
    ]
    kept = said[:1] + said[1:][-_LATEST:]
    texts = [paragraphs([content.words(each), content.shared(each)]) for each in kept]
    authors = (each["user"] for each in kept if "user" in each and not _bot_name(each))
    users = list(dict.fromkeys([*authors, *_USER.findall(" ".join(texts))]))[:_MOST_NAMES]
    names = dict(zip(users, await asyncio.gather(*map(api.name_of, users)), strict=True))
    me = await api.identify()
    messages = [
        ThreadMessage(
            message_id(each),
            _bot_name(each) or names.get(each.get("user", "")) or each.get("user", "someone"),
            _USER.sub(lambda user: names.get(user[0], user[0]), text),
            content.files(each),
            each.get("user") == me.user,
            "" if each.get("bot_id") or content.shared(each) else each.get("user", ""),
        )
        for each, text in zip(kept, texts, strict=True)
    ]
    return Thread(messages, has_gap=len(kept) < len(said))


def _bot_name(message: Json) -> str:
    if not message.get("bot_id"):
        return ""
    return (
        f"{message.get('username') or message.get('bot_profile', {}).get('name', 'An app')} (bot)"
    )

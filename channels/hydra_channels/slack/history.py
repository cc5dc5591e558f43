"""Reading what was said while Hydra was not connected."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

from hydra_channels.protocol import Refused, SlowDown
from hydra_channels.slack.api import Api, Json

_PAGE = 200
_MOST_PAGES = 25
_KINDS = ("im", "mpim", "private_channel", "public_channel")


async def channels(api: Api) -> list[str]:
    """Every conversation that the bot is in, direct ones first."""
    found: list[str] = []
    for kind in _KINDS:  # Asked for together, one missing scope would hide them all.
        with suppress(Refused):
            async for page in pages(api, "users.conversations", types=kind, exclude_archived="1"):
                found += (channel["id"] for channel in page["channels"])
    return found


async def missed(api: Api, channel: str, since: float, threads: Iterable[str]) -> list[Json]:
    """A channel's messages after `since`, oldest first and shaped like events.

    `threads` are read even if they began long ago.
    """
    recent: list[Json] = []
    with suppress(Refused):
        # History leaves out replies, but with no lower bound it shows old threads that have grown.
        async for page in pages(api, "conversations.history", channel=channel):
            recent += page["messages"]
            if recent and float(recent[-1]["ts"]) <= since:
                break
    found = {message["ts"]: message for message in recent}
    unread = [thread for thread in threads if thread not in found]
    unread += (each["ts"] for each in recent if float(each.get("latest_reply", 0)) > since)
    for thread in unread:
        with suppress(Refused):
            query = {"channel": channel, "ts": thread, "oldest": f"{since:.6f}"}
            async for page in pages(api, "conversations.replies", **query):
                found |= {message["ts"]: message for message in page["messages"]}
    return [
        found[ts] | {"channel": channel} for ts in sorted(found, key=float) if float(ts) > since
    ]


async def message(api: Api, channel: str, ts: str) -> Json:
    """One message as it is now, in a thread or not; empty if not given. Raises MessageGone."""
    page = await _page(api, "conversations.replies", {"channel": channel, "ts": ts, "limit": "1"})
    return next((each for each in page["messages"] if each["ts"] == ts), {})


async def pages(api: Api, method: str, **query: str) -> AsyncIterator[Json]:
    for _ in range(_MOST_PAGES):
        yield (page := await _page(api, method, query))
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return
        query["cursor"] = cursor


async def _page(api: Api, method: str, query: dict[str, str]) -> Json:
    while True:
        try:
            async with api.calling() as client:
                answer = await client.api_call(
                    method, http_verb="GET", params={"limit": _PAGE, **query}
                )
            return answer.data if isinstance(answer.data, dict) else {}
        except SlowDown as flood:  # Starting over instead would meet the same limit for ever.
            await asyncio.sleep(flood.seconds)

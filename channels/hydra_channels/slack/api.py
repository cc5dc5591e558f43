"""The Web API: one HTTP session, a deadline on every call, and the answers worth keeping."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient

from hydra_channels.bounded import keep
from hydra_channels.frozen import frozen
from hydra_channels.protocol import ChannelError, Unavailable
from hydra_channels.slack import errors
from hydra_channels.slack.manifest import bot_scopes
from hydra_channels.slack.response_urls import ResponseUrls
from hydra_channels.tls import tls_context

Json = dict[str, Any]

# Below this level the library logs whole messages and the socket's secret address.
library_log = logging.getLogger("hydra_channels.slack.library")
library_log.setLevel(logging.ERROR)

_PEOPLE_KEPT = 1000
_NAME_SECONDS = 1.5  # Slack wants its acknowledgement within 3.


@frozen
class Identity:
    user: str
    bot: str
    now: float
    """The time by Slack's clock, which stamps the messages; this machine's may be off."""
    name: str
    team: str
    missing_scopes: set[str]


class Api:
    def __init__(self, token: str, url: str) -> None:
        self.notify_owners: Callable[[str], None] = logging.getLogger(__name__).info
        # The library's own retries could post a message twice.
        self._client = AsyncWebClient(
            token, url, ssl=tls_context(), logger=library_log, retry_handlers=[]
        )
        if self._client.proxy and proxy_bypass(urlsplit(url).hostname or ""):
            self._client.proxy = None  # The library reads HTTPS_PROXY but not NO_PROXY.
        self.response_urls = ResponseUrls()
        self._names: dict[str, str] = {}
        self._directs: dict[str, str] = {}

    @asynccontextmanager
    async def calling(self, seconds: float = 30) -> AsyncIterator[AsyncWebClient]:
        if not self._client.session:
            self._client.session = aiohttp.ClientSession()
        try:
            async with asyncio.timeout(seconds):
                yield self._client
        except SlackApiError as refusal:
            error = errors.translate(refusal)
            if isinstance(error, errors.Misconfigured):
                self.notify_owners(str(error))
            raise error from None
        except (SlackClientError, aiohttp.ClientError, OSError) as fault:
            raise Unavailable(f"Slack cannot be reached ({type(fault).__name__})") from None

    async def identify(self) -> Identity:
        async with self.calling() as client:
            answer = await client.auth_test()
        granted = answer.headers.get("x-oauth-scopes")
        missing = bot_scopes() - set(map(str.strip, granted.split(","))) if granted else set()
        now = time.time()
        with suppress(ValueError):
            now = parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
        name = f"@{answer.get('user')} in {answer.get('team')}"
        return Identity(answer["user_id"], answer["bot_id"], now, name, answer["team_id"], missing)

    async def socket_address(self, app_token: str) -> str:
        async with self.calling() as client:
            return str((await client.apps_connections_open(app_token=app_token))["url"])

    async def respond(self, address: str, message: Json) -> None:
        """Post through a response URL, which takes no token."""
        async with self.calling() as client:
            assert client.session
            answer = await client.session.post(
                address, json=message, proxy=client.proxy, ssl=tls_context(), allow_redirects=False
            )
            reason = await answer.text(errors="replace")
        if "invalid_blocks" in reason:
            raise errors.BlocksRefused("Slack answered invalid_blocks")
        if answer.status == 429 or answer.status >= 502:
            raise Unavailable(f"Slack answered HTTP {answer.status}")
        if answer.status != 200:
            raise errors.NotInChannel(f"Slack answered HTTP {answer.status}")

    async def described(self, file: Json) -> Json:
        """A message's file in full. In a Slack Connect channel, an event gives only its id."""
        if file.get("file_access") == "check_file_info":
            with suppress(ChannelError):
                async with self.calling(_NAME_SECONDS) as client:
                    return dict((await client.files_info(file=file["id"]))["file"])
        return file

    async def name_of(self, user: str) -> str:
        """A user's name, or the id if Slack will not say.

        No message is held up twice for a name.
        """
        if user not in self._names:
            name = user
            with suppress(ChannelError):
                async with self.calling(_NAME_SECONDS) as client:
                    found = (await client.users_info(user=user))["user"]
                profile = found.get("profile", {})
                name = profile.get("display_name") or profile.get("real_name") or user
            keep(self._names, user, name, _PEOPLE_KEPT)
        return self._names[user]

    def note_direct(self, user: str, channel: str) -> None:
        keep(self._directs, user, channel, _PEOPLE_KEPT)

    async def direct_channel(self, user: str) -> str:
        if user not in self._directs:
            async with self.calling() as client:
                opened = await client.conversations_open(users=user)
            self.note_direct(user, opened["channel"]["id"])
        return self._directs[user]

    async def close(self) -> None:
        if session := self._client.session:
            self._client.session = None
            await session.close()

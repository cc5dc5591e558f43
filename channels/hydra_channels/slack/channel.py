"""Slack as a channel. A message's id is its `ts`, a file's id, or `_RESPONSE`."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace

import httpx
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from hydra_channels.downloads import download
from hydra_channels.protocol import (
    Attachment,
    Limits,
    Listener,
    MessageGone,
    Outgoing,
    Pace,
    Refused,
    SetupReport,
    Thread,
    group_parts,
)
from hydra_channels.slack import connection, leftovers, outbound, setup_check, threads
from hydra_channels.slack.api import Api, Json
from hydra_channels.slack.errors import NOT_INVITED, BlocksRefused, NotInChannel
from hydra_channels.slack.response_urls import ResponseUrl
from hydra_channels.styled import Styled

log = logging.getLogger(__name__)

API_URL = "https://slack.com/api"
LIMITS = Limits(
    # Of 12,000: cutting a part short can add a few marks at its edges.
    length=11_800,
    measure=outbound.measure,
    # A little under 1 message a second in a channel, and 50 edits a minute in the workspace.
    conversation_pace=Pace(1.05, burst=3),
    place_pace=Pace(1.05, burst=3),
    edit_pace=Pace(1.3, burst=4),
    edit_interval=1.5,
    download_bytes=20 * 2**20,
    command_prefix="!",
)
_UPLOAD_SECONDS = 180
_RESPONSE = "response"
_FROM_OUTSIDE = Styled(
    "Hydra is not in this channel, so it can say little here. /invite it for more. "
    "Until then, write /hydra help for !help, and so on."
)
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_AUTH_FAILURE = re.compile(r"HTTP (30\d|40[13])")


class SlackChannel:
    def __init__(
        self,
        bot_token: str,
        app_token: str,
        api_url: str = "",
        *,
        limits: Limits = LIMITS,
        ping_seconds: float = 10,
    ) -> None:
        self.limits = limits
        self._bot_token, self._app_token = bot_token, app_token
        self._url = api_url or API_URL
        self._ping_seconds = ping_seconds
        self._api = Api(bot_token, self._url)

    async def check(self) -> SetupReport:
        return await setup_check.check(self._api, self._app_token)

    async def listen(self, listener: Listener) -> None:
        self._api.notify_owners = listener.notify_owners
        while True:
            try:
                await connection.serve(self._api, self._app_token, listener, self._ping_seconds)
            finally:
                # A task group drops a cancellation that comes while it is ending for an error.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError

    async def send(self, conversation: str, message: Outgoing) -> str:
        channel, thread = await self._locate(conversation)
        try:
            return await self._post(channel, thread, message)
        except NotInChannel:
            url = self._api.response_urls.usable(channel)
            if not url or thread or message.file or not self._is_slacks(url.address):
                self._api.notify_owners(NOT_INVITED)
                raise
        if not message.growing:  # Each version would use up one of the few messages.
            await self._respond(url, message)
        return _RESPONSE

    async def _respond(self, url: ResponseUrl, message: Outgoing) -> None:
        if url.is_first and not url.uses:
            message = replace(message, body=message.body.then(_FROM_OUTSIDE))
        public = {"response_type": "in_channel", "replace_original": False}
        try:
            await self._api.respond(url.address, outbound.content(message) | public)
        except BlocksRefused:
            await self._api.respond(url.address, outbound.content(message, plain=True) | public)
        url.uses += 1

    async def _post(self, channel: str, thread: str | None, message: Outgoing) -> str:
        if file := message.file:
            if not file.data:
                raise Refused("Slack takes no empty files")
            async with self._api.calling(_UPLOAD_SECONDS) as client:
                uploaded = await client.files_upload_v2(
                    file=file.data, filename=file.name, channel=channel, thread_ts=thread
                )
            return str(uploaded["files"][0]["id"])
        sent = await self._styled_or_plain(
            message,
            lambda client, content: client.chat_postMessage(
                channel=channel, thread_ts=thread, **content
            ),
        )
        return str(sent["ts"])

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        if target == _RESPONSE:
            if message.growing:
                return
            raise MessageGone("a response cannot be edited")
        if message.file or _is_file(target):
            with suppress(Refused):
                await self.delete(conversation, target)
            raise MessageGone("a file cannot be edited")
        channel, _ = await self._locate(conversation)
        await self._styled_or_plain(
            message,
            lambda client, content: client.chat_update(channel=channel, ts=target, **content),
        )

    async def delete(self, conversation: str, target: str) -> None:
        if target == _RESPONSE:
            return
        channel, _ = await self._locate(conversation)
        async with self._api.calling() as client:
            if _is_file(target):
                await client.files_delete(file=target)
            else:
                await client.chat_delete(channel=channel, ts=target)

    async def find_leftovers(
        self, conversation: str, before: str, recorded: Container[str]
    ) -> Sequence[str]:
        if before == _RESPONSE:
            return ()
        return await leftovers.find(self._api, *await self._locate(conversation), before, recorded)

    async def clear_leftover(self, conversation: str, target: str) -> None:
        await self.delete(conversation, target)

    async def show_typing(self, conversation: str) -> None:
        """Do nothing: Slack has no typing signal for an ordinary bot."""

    async def download(self, attachment: Attachment) -> bytes:
        if not self._is_slacks(attachment.reference):
            raise Refused("it is not stored in Slack")
        headers = {"Authorization": f"Bearer {self._bot_token}"}
        try:
            data = await download(attachment.reference, self.limits.download_bytes, headers)
        except Refused as refusal:
            if not _AUTH_FAILURE.fullmatch(str(refusal)):
                raise
        else:
            # Someone may really have sent a web page, but then it has the size that Slack gave.
            if len(data) == attachment.size or not _WEB_PAGE.match(data):
                return data
        raise Refused("Slack asked for a login instead; the app may lack the scope files:read")

    async def read_thread(self, thread: str, before: str) -> Thread:
        return await threads.read(self._api, thread, before)

    async def close(self) -> None:
        await self._api.close()

    async def _locate(self, conversation: str) -> tuple[str, str | None]:
        return group_parts(conversation) or (await self._api.direct_channel(conversation), None)

    async def _styled_or_plain(
        self,
        message: Outgoing,
        call: Callable[[AsyncWebClient, Json], Awaitable[AsyncSlackResponse]],
    ) -> AsyncSlackResponse:
        try:
            async with self._api.calling() as client:
                return await call(client, outbound.content(message))
        except BlocksRefused as refusal:
            log.warning("%s to a styled message; sending it plain", refusal)
        async with self._api.calling() as client:
            return await call(client, outbound.content(message, plain=True))

    def _is_slacks(self, address: str) -> bool:
        try:  # Read by the parser that will make the request.
            url, api = httpx.URL(address), httpx.URL(self._url)
        except httpx.InvalidURL:
            return False
        if (url.scheme, url.netloc) == (api.scheme, api.netloc):
            return True
        return url.scheme == "https" and url.host.endswith((".slack.com", ".slack-gov.com"))


def _is_file(message_id: str) -> bool:
    return message_id.startswith("F")

"""A loopback stand-in for Slack's Web API and Socket Mode that refuses what Slack refuses.

async with Slack() as slack:            # point the bot at slack.api_url with its two tokens
    channel = slack.workspace.direct("U42")
    slack.workspace.say(channel, "U42", "hello")
    await until(lambda: slack.workspace.transcript(channel), timeout=5)
"""

import json
import math
import time
from dataclasses import dataclass

from aiohttp import web

from hydra_channels.slack.manifest import bot_scopes
from tests.rig import slack_blocks
from tests.rig.loopback import LoopbackServer
from tests.rig.slack_blocks import SlackError
from tests.rig.slack_socket import SocketMode
from tests.rig.slack_workspace import BOT_ID, BOT_USER, TEAM, Workspace, thread_of

WRITES = ("chat.postMessage", "chat.update", "files.completeUploadExternal")
APP = "A0RIG"
LOGIN_PAGE = b"<!DOCTYPE html><html><title>Sign in | Slack</title></html>"
_KINDS = {"im": "im", "mpim": "mpim", "private_channel": "groups", "public_channel": "channels"}
# Calls a second, and how many may come at once. Slack publishes the rates but not the bursts.
_RATES = {
    "chat.postMessage": (1, 3),  # In each channel; the rest hold for the whole workspace.
    "chat.update": (50 / 60, 5),
    "conversations.history": (50 / 60, 20),
    "conversations.replies": (50 / 60, 20),
}


@dataclass
class Call:
    at: float
    method: str
    params: dict
    error: str = ""


class Slack(LoopbackServer):
    """The bot's side of the stand-in. The people's side is `self.workspace`."""

    bot_token = "xoxb-rig-loopback-not-a-real-secret"
    app_token = "xapp-rig-loopback-not-a-real-secret"

    def __init__(self):
        super().__init__()
        self.socket = SocketMode()
        self.workspace = Workspace(self.socket)
        self.scopes = bot_scopes()  # As if installed from the manifest.
        self.rate_limited = False
        self.refuses_markdown = False
        self.page_size = 1000  # Slack may return fewer than were asked for.
        self.calls: list[Call] = []
        self.refusals: list[str] = []
        self.pings: list[str] = []
        self.unfurled: list[str] = []
        self.broken_channels: set[str] = set()  # Their history answers 500.
        self._failures = []
        self._full_at = {}
        self._names, self._described = {}, {}
        self._methods = {
            "apps.connections.open": (None, self._open_socket),
            "auth.test": (None, self._identity),
            "bots.info": ("users:read", lambda _: {"bot": {"id": BOT_ID, "app_id": APP}}),
            "chat.delete": ("chat:write", self._delete),
            "chat.postMessage": ("chat:write", self._post),
            "chat.update": ("chat:write", self._update),
            "conversations.history": (None, self._history),
            "conversations.open": ("im:write", self._open_direct),
            "conversations.replies": (None, self._replies),
            "files.completeUploadExternal": ("files:write", self._share_file),
            "files.delete": ("files:write", self._delete_file),
            "files.getUploadURLExternal": ("files:write", self._upload_address),
            "files.info": ("files:read", lambda params: {"file": self._described[params["file"]]}),
            "users.conversations": (None, self._conversations),
            "users.info": ("users:read", self._user),
        }
        self.app.router.add_route("*", "/api/{method}", self._handle)
        self.app.router.add_post("/commands/{number}", self._respond)
        self.app.router.add_get("/link", self.socket.handle)
        self.app.router.add_post("/upload/{file}", self._upload)
        self.app.router.add_get("/files/{file}", self._download)

    @property
    def api_url(self):
        return f"{self.url}/api/"

    async def listen(self):
        await super().listen()
        self.workspace.url = self.url

    async def unplug(self):
        self.socket.drop()
        await super().unplug()

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    def fail_next(self, methods, code, status=200, retry_after=None):
        self._failures.append((methods, SlackError(code, status, retry_after)))

    def file(self, name, media_type, data, **fields):
        """A file as it appears in a message's `files`."""
        self.workspace.files[file := f"F{len(self.workspace.files):04}"] = data
        described = {"id": file, "name": name, "mimetype": media_type, "size": len(data)}
        self._described[file] = described | {"url_private_download": f"{self.url}/files/{file}"}
        return self._described[file] | fields

    async def _handle(self, request):
        params = dict(request.query)
        if request.content_type == "application/json":
            params |= json.loads(await request.read() or b"{}")
        else:
            params |= await request.post()
        self.calls.append(call := Call(time.monotonic(), request.match_info["method"], params))
        headers = {"x-oauth-scopes": ",".join(sorted(self.scopes))}
        try:
            answer = self._answer(call, request.headers.get("Authorization"))
        except SlackError as error:
            call.error = error.code
            if error.status == 429 or error.code.startswith(("msg_", "invalid_blocks", "no_text")):
                self.refusals.append(f"{call.method}: {error.code}")
            if error.status >= 500:
                return web.Response(status=error.status, text="<html>", content_type="text/html")
            if error.retry_after:
                headers["Retry-After"] = str(error.retry_after)
            body = {"ok": False, "error": error.code} | error.fields
            return web.json_response(body, status=error.status, headers=headers)
        return web.json_response({"ok": True} | answer, headers=headers)

    def _answer(self, call, authorization):
        if call.method not in self._methods:
            raise SlackError("unknown_method")
        token = self.app_token if call.method.startswith("apps.") else self.bot_token
        if authorization != f"Bearer {token}":
            raise SlackError("invalid_auth")
        scope, handler = self._methods[call.method]
        self._need(scope)
        for failure in self._failures:
            if call.method in failure[0]:
                self._failures.remove(failure)
                raise failure[1]
        if self.rate_limited and call.method in _RATES:
            self._spend(call)
        return handler(call.params)

    def _need(self, scope):
        if scope and scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope)

    def _spend(self, call):
        rate, burst = _RATES[call.method]
        key = (call.method, call.method == "chat.postMessage" and call.params["channel"])
        full_at = max(self._full_at.get(key, 0), call.at)
        if (wait := full_at - call.at - (burst - 1) / rate) > 0:
            raise SlackError("ratelimited", 429, math.ceil(wait))
        self._full_at[key] = full_at + 1 / rate

    def _messages(self, channel):
        if channel not in self.workspace.channels:
            raise SlackError("not_in_channel" if channel.startswith("C") else "channel_not_found")
        return self.workspace.channels[channel]

    def _identity(self, _):
        names = {"user": "hydra", "team": "Workshop"}
        return names | {"user_id": BOT_USER, "bot_id": BOT_ID, "team_id": TEAM}

    def _open_socket(self, _):
        return {"url": f"ws{self.url.removeprefix('http')}/link?ticket={self.socket.ticket()}"}

    def _open_direct(self, params):
        return {"channel": {"id": self.workspace.direct(params["users"])}}

    def _user(self, params):
        profile = {"display_name": "", "real_name": f"User{params['user'][1:]}"}
        return {"user": {"id": params["user"], "profile": profile}}

    def _content(self, params):
        text, blocks = params.get("text", ""), params.get("blocks", [])
        slack_blocks.check(text, blocks)
        if self.refuses_markdown and any(block["type"] == "markdown" for block in blocks):
            raise SlackError("invalid_blocks")
        self.pings += slack_blocks.pings(text, blocks)
        return {"text": text, "blocks": blocks}

    def _post(self, params):
        self._messages(channel := params["channel"])
        content = self._content(params) | {"bot_id": BOT_ID}
        message = self.workspace.say(channel, BOT_USER, thread=params.get("thread_ts"), **content)
        if params.get("unfurl_links") is not False or params.get("unfurl_media") is not False:
            self.unfurled.append(message["ts"])
        return {"channel": channel, "ts": message["ts"]}

    async def _respond(self, request):
        """A response URL takes five messages, whether or not the bot is in the channel."""
        url, body = (
            self.workspace.response_urls[int(request.match_info["number"])],
            await request.json(),
        )
        self.calls.append(Call(time.monotonic(), "respond", dict(request.headers)))
        if url[1] == 5:
            return web.Response(status=404, text="used_url")
        try:
            self._content(body)
        except SlackError as error:
            return web.Response(status=500, text=error.code)
        url[1] += 1
        self.workspace.responses.append(body | {"channel": url[0]})
        return web.Response(text="ok")

    def _own_message(self, params):
        message = self._messages(params["channel"]).get(params["ts"])
        if not message or message["user"] != BOT_USER:
            raise SlackError("cant_update_message" if message else "message_not_found")
        return message

    def _update(self, params):
        message = self._own_message(params)
        content = self._content(params)
        message |= content if "blocks" in params else {"text": content["text"]}
        self.workspace.changed(params["channel"], message)
        return {"ts": message["ts"]}

    def _delete(self, params):
        del self._messages(params["channel"])[self._own_message(params)["ts"]]
        return {}

    def _page(self, key, items, params):
        start = int(params.get("cursor") or 0)
        end = start + min(int(params.get("limit", 100)), self.page_size)
        cursor = str(end) if end < len(items) else ""
        return {key: items[start:end], "response_metadata": {"next_cursor": cursor}}

    def _conversations(self, params):
        kinds = params.get("types", "public_channel").split(",")
        for kind in kinds:
            self._need(f"{_KINDS[kind]}:read")
        found = [{"id": each} for each in self.workspace.channels if _kind(each) in kinds]
        return self._page("channels", found, params)

    def _readable(self, params):
        self._need(f"{_KINDS[_kind(params['channel'])]}:history")
        if params["channel"] in self.broken_channels:
            raise SlackError("internal_error", 500)
        messages = sorted(self._messages(params["channel"]).values(), key=lambda m: float(m["ts"]))
        oldest, latest = float(params.get("oldest", 0)), float(params.get("latest", "inf"))
        return [m for m in messages if oldest < float(m["ts"]) < latest]

    def _history(self, params):
        top = [message for message in self._readable(params) if not thread_of(message)]
        return self._page("messages", top[::-1], params)

    def _replies(self, params):
        replies = [m for m in self._readable(params) if thread_of(m) == params["ts"]]
        if not (parent := self._messages(params["channel"]).get(params["ts"])):
            raise SlackError("thread_not_found")
        return self._page("messages", [parent, *replies], params)  # The parent, however old.

    def _upload_address(self, params):
        if not int(params["length"]):
            raise SlackError("invalid_arguments")
        file = self.file(params["filename"], "", b"")["id"]
        self._names[file] = params["filename"]
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    async def _upload(self, request):
        self.workspace.files[request.match_info["file"]] = await request.read()
        return web.Response(text="OK")

    def _share_file(self, params):
        self._messages(channel := params["channel_id"])
        files = [{"id": f["id"], "name": self._names[f["id"]]} for f in json.loads(params["files"])]
        thread = params.get("thread_ts")
        self.workspace.say(channel, BOT_USER, "", thread, files=files, subtype="file_share")
        return {"files": files}

    def _delete_file(self, params):
        for messages in self.workspace.channels.values():
            for ts, message in messages.items():
                if any(file["id"] == params["file"] for file in message.get("files", ())):
                    del messages[ts]
                    return {}
        raise SlackError("file_not_found")

    async def _download(self, request):
        authorization = request.headers.get("Authorization")
        self.calls.append(Call(time.monotonic(), "download", {"authorization": authorization}))
        if authorization != f"Bearer {self.bot_token}" or "files:read" not in self.scopes:
            return web.Response(body=LOGIN_PAGE, content_type="text/html")
        return web.Response(body=self.workspace.files[request.match_info["file"]])


def _kind(channel):
    return "im" if channel.startswith("D") else "public_channel"

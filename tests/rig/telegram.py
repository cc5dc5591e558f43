"""A loopback stand-in for the Telegram Bot API that refuses what Telegram refuses.

async with Telegram() as tg:            # point the bot at tg.url with tg.token
    tg.chats.say(42, "hello")
    await until(lambda: tg.chats.transcript(42), timeout=5)
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from tests.rig.chats import BOT, Chats, Json, text_of
from tests.rig.flood import Flood
from tests.rig.loopback import LoopbackServer
from tests.rig.telegram_rules import (
    ApiError,
    Upload,
    bad_request,
    check_photo,
    checked_content,
    checked_keyboard,
    read_params,
)

_ADMIN_RIGHTS = (
    "can_be_edited", "is_anonymous", "can_manage_chat", "can_delete_messages", "can_change_info",
    "can_manage_video_chats", "can_restrict_members", "can_promote_members", "can_invite_users",
    "can_post_stories", "can_edit_stories", "can_delete_stories",
)  # fmt: skip
_CONTENT = ("text", "entities", "reply_markup")


@dataclass
class Call:
    """One API call; ``status`` stays 0 while it is open or if the client hung up."""

    at: float
    method: str
    params: Json
    status: int = 0
    error: str = ""


class Telegram(LoopbackServer):
    """The bot's side of the stand-in. The user's side is ``self.chats``."""

    token = f"{BOT['id']}:rig-loopback-token-not-a-real-secret"

    def __init__(self, flood: Flood | None = None) -> None:
        super().__init__()
        self.flood = flood
        self.chats = Chats()
        self.calls: list[Call] = []
        self.commands: list[Json] = []
        self.blocked: set[int] = set()  # Chats whose user has blocked the bot.
        self.refuses_entities = False
        self.webhook = ""
        self.proxy_status = 0  # Of a web page that is served in place of every answer.
        self.polls_to_swallow = 0
        self.open_polls = 0
        self.file_names: dict[str, str] = {}  # Of what the bot uploaded, by file id.
        self.local_folder: Path | None = None  # As a self-hosted server that runs with --local.
        self._failures: list[tuple[Collection[str], int, dict[str, int]]] = []
        self._down_until = 0.0
        self._poll: object = None
        self._last_asked = (0, 0.0)
        self._methods: dict[str, Callable[[Json], Any]] = {
            "getMe": self._me,
            "getChatMember": self._membership,
            "getWebhookInfo": self._webhook_info,
            "deleteWebhook": self._delete_webhook,
            "setMyCommands": self._set_commands,
            "getMyCommands": lambda _: self.commands,
            "sendMessage": lambda p: self._send(p, checked_content(p)),
            "sendMessageDraft": self._draft,
            "sendDocument": lambda p: self._send_file(p, "document"),
            "sendPhoto": lambda p: self._send_file(p, "photo"),
            "editMessageText": lambda p: self._edit(p, checked_content(p), _CONTENT),
            "editMessageReplyMarkup": lambda p: self._edit(
                p, checked_keyboard(p), ("reply_markup",)
            ),
            "deleteMessage": self._delete,
            "getFile": self._get_file,
        }  # Anything else (sendChatAction, answerCallbackQuery, ...) is recorded and answered true.
        self.app.router.add_route("*", "/bot{token}/{method}", self._handle)
        self.app.router.add_get("/file/bot{token}/files/{file_id}", self._download)

    def calls_to(self, method: str, since: float = 0.0) -> list[Call]:
        return [call for call in self.calls if call.method == method and call.at >= since]

    def fail_next(
        self,
        count: int = 1,
        status: int = 502,
        method: str | Collection[str] = (),
        **parameters: int,
    ) -> None:
        """Fail the next ``count`` calls of these methods (default: any but getUpdates)."""
        methods = (method,) if isinstance(method, str) else method
        self._failures += [(methods, status, parameters)] * count

    def stop_failing(self) -> None:
        self._failures.clear()

    def outage(self, seconds: float) -> None:
        """Answer 502 to everything, the open long poll included, for ``seconds``."""
        self._down_until = time.monotonic() + seconds
        self.chats.wakeup.set()

    def drop_connections(self) -> None:
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    async def _handle(self, request: web.Request) -> web.Response:
        params = await read_params(request)
        call = Call(time.monotonic(), request.match_info["method"], params)
        self.calls.append(call)
        if self.proxy_status:
            return web.Response(status=self.proxy_status, text=f"<html>No way to {request.path}")
        try:
            self._admit(call, request.match_info["token"])
            if call.method == "getUpdates":
                self.open_polls += 1
                try:
                    result: Any = await self._get_updates(params)
                finally:
                    self.open_polls -= 1
            else:
                handler = self._methods.get(call.method)
                if not handler and call.method.startswith(("sendRich", "sendMedia")):
                    raise ApiError(404, "Not Found")  # Not modelled: never pretend it showed.
                result = handler(params) if handler else True
        except ApiError as error:
            call.status, call.error = error.status, error.body["description"]
            return web.json_response(error.body, status=error.status)
        call.status = 200
        return web.json_response({"ok": True, "result": result})

    def _admit(self, call: Call, token: str) -> None:
        self._check_up()
        if token != self.token:
            raise ApiError(401, "Unauthorized")
        for failure in self._failures:
            if call.method in failure[0] or (not failure[0] and call.method != "getUpdates"):
                self._failures.remove(failure)
                raise ApiError(failure[1], "Injected failure", **failure[2])
        if call.method.startswith(("send", "edit")) or call.method == "deleteMessage":
            chat_id = call.params.get("chat_id")
            if not isinstance(chat_id, int):
                raise bad_request("chat not found")
            if new := self.chats.migrated.get(chat_id):
                upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
                raise ApiError(400, upgraded, migrate_to_chat_id=new)
            if chat_id in self.blocked:
                raise ApiError(403, "Forbidden: bot was blocked by the user")
            if self.refuses_entities and call.params.get("entities"):
                raise bad_request("can't parse entities")
            if self.flood and (wait := self.flood.retry_after(call.method, chat_id, call.at)):
                raise ApiError(429, f"Too Many Requests: retry after {wait}", retry_after=wait)

    def _check_up(self) -> None:
        if time.monotonic() < self._down_until:
            raise ApiError(502, "Bad Gateway")

    async def _get_updates(self, params: Json) -> list[Json]:
        chats = self.chats
        if self.polls_to_swallow:
            self.polls_to_swallow -= 1
            await asyncio.Event().wait()
        if params.get("allowed_updates") is not None:
            chats.allowed_updates = params["allowed_updates"]
        if (offset := params.get("offset") or 0) < 0:
            offset = chats.pending[offset:][0].id if chats.pending else 0
        while chats.pending and chats.pending[0].id < offset:
            chats.pending.pop(0).confirmed_at = time.monotonic()
        (before, at), self._last_asked = self._last_asked, (offset, time.monotonic())
        is_hasty_repeat = offset and offset == before and time.monotonic() < at + 0.5
        self._poll = mine = object()
        chats.wakeup.set()  # An older open poll now ends with 409.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(params.get("timeout") or 0):
                while not chats.pending and self._poll is mine:
                    chats.wakeup.clear()
                    await chats.wakeup.wait()
                    self._check_up()
        if self._poll is not mine:
            raise ApiError(409, "Conflict: terminated by other getUpdates request")
        batch = chats.pending[: 1 if is_hasty_repeat else min(params.get("limit") or 100, 100)]
        for update in batch:
            update.handed_at = update.handed_at or time.monotonic()
            update.deliveries += 1
        return [{"update_id": update.id, update.kind: update.body} for update in batch]

    def _me(self, _: Json) -> Json:
        reads_all = {"can_read_all_group_messages": not self.chats.privacy_mode}
        return BOT | {"can_join_groups": True, "supports_inline_queries": False} | reads_all

    def _membership(self, params: Json) -> Json:
        if params["chat_id"] not in self.chats.administered:
            return {"status": "member", "user": BOT}
        return {"status": "administrator", "user": BOT} | dict.fromkeys(_ADMIN_RIGHTS, False)

    def _webhook_info(self, _: Json) -> Json:
        waiting = len(self.chats.pending)
        return {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": waiting,
        }

    def _delete_webhook(self, params: Json) -> bool:
        self.webhook = ""
        if params.get("drop_pending_updates"):
            self.chats.pending.clear()
        return True

    def _set_commands(self, params: Json) -> bool:
        if len(params["commands"]) > 100:
            raise bad_request("BOT_COMMANDS_TOO_MUCH")
        if not all(1 <= len(each["description"]) <= 256 for each in params["commands"]):
            raise bad_request("command description length must not exceed 256")
        self.commands = params["commands"]
        return True

    def _send(self, params: Json, fields: Json) -> Json:
        if thread := params.get("message_thread_id"):
            if thread not in self.chats.topics[params["chat_id"]]:
                raise bad_request("message thread not found")
            fields |= {"message_thread_id": thread, "is_topic_message": True}
        message = self.chats.add(params["chat_id"], BOT, fields)
        message["silent"] = str(params.get("disable_notification")).lower() == "true"
        self.chats.show(params["chat_id"], "send", message["message_id"], text_of(message))
        return message

    def _draft(self, params: Json) -> bool:
        if params["chat_id"] < 0 or not params.get("draft_id"):
            raise bad_request("a draft needs a private chat and a non-zero draft_id")
        text = text_of(checked_content(params, required=False))
        self.chats.show(params["chat_id"], "draft", params["draft_id"], text)
        return True

    def _send_file(self, params: Json, kind: str) -> Json:
        fields = checked_content(params, "caption", 1024, required=False)
        upload = params.get(kind)
        if isinstance(upload, str) and upload in self.chats.files:
            upload = Upload(upload, self.chats.files[upload])
        elif isinstance(upload, str):
            upload = params.get(upload.removeprefix("attach://"))
        if not isinstance(upload, Upload) or not upload.data:
            raise bad_request(f"there is no {kind} in the request")
        if kind == "photo":
            check_photo(upload.data)
        stored = self.chats.store(upload.data)
        self.file_names[stored["file_id"]] = upload.name
        photo = [stored | {"width": 640, "height": 480}]
        fields[kind] = photo if kind == "photo" else stored | {"file_name": upload.name}
        return self._send(params, fields)

    def _edit(self, params: Json, fields: Json, keys: tuple[str, ...]) -> Json:
        message = self.chats.messages[params["chat_id"]].get(params.get("message_id", 0))
        if message is None:
            raise bad_request("message to edit not found")
        if not message["from"]["is_bot"]:
            raise bad_request("message can't be edited")
        if all(message.get(key) == fields.get(key) for key in keys):
            raise bad_request(
                "message is not modified: specified new message content and reply markup are "
                "exactly the same as a current content and reply markup of the message"
            )
        for key in keys:
            message.pop(key, None)
        message.update(fields, edit_date=int(time.time()))
        self.chats.show(params["chat_id"], "edit", message["message_id"], text_of(message))
        return message

    def _delete(self, params: Json) -> bool:
        if not self.chats.messages[params["chat_id"]].pop(params.get("message_id", 0), None):
            raise bad_request("message to delete not found")
        self.chats.show(params["chat_id"], "delete", params["message_id"], "")
        return True

    def _get_file(self, params: Json) -> Json:
        file_id = params.get("file_id", "")
        if file_id not in self.chats.files:
            raise bad_request("invalid file_id")
        if (size := len(self.chats.files[file_id])) > 20 * 2**20:
            raise bad_request("file is too big")
        names = {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}
        if self.local_folder:
            (self.local_folder / file_id).write_bytes(self.chats.files[file_id])
            names["file_path"] = str(self.local_folder / file_id)
        return {**names, "file_size": size}

    async def _download(self, request: web.Request) -> web.Response:
        file_id = request.match_info["file_id"]
        call = Call(time.monotonic(), "download", {"file_id": file_id}, 200)
        self.calls.append(call)
        if call.at < self._down_until:
            call.status = 502
        elif request.match_info["token"] != self.token or file_id not in self.chats.files:
            call.status = 404
        body = self.chats.files[file_id] if call.status == 200 else b""
        return web.Response(status=call.status, body=body)

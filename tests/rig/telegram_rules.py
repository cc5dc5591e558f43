"""How the Bot API reads a request, and what it refuses in one."""

import contextlib
import io
import json
from dataclasses import dataclass

from aiohttp import web
from PIL import Image

from tests.rig.chats import Json
from tests.rig.markup import MarkupError, render, utf16_len

_INTEGERS = {"chat_id", "message_id", "message_thread_id", "draft_id", "offset", "limit", "timeout"}
_STRUCTURED = {
    "entities", "caption_entities", "reply_markup", "reply_parameters", "allowed_updates",
    "commands", "reaction", "drop_pending_updates", "scope", "link_preview_options",
}  # fmt: skip


class ApiError(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        self.status = status
        self.body: Json = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def bad_request(reason: str) -> ApiError:
    return ApiError(400, f"Bad Request: {reason}")


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


async def read_params(request: web.Request) -> Json:
    params: Json = dict(request.query)
    if request.content_type == "application/json":
        params |= json.loads(await request.read() or b"{}")
    else:
        for key, part in (await request.post()).items():
            if isinstance(part, web.FileField):
                params[key] = Upload(part.filename, part.file.read())
            else:
                params[key] = part
    for key, value in params.items():
        if isinstance(value, str) and key in _INTEGERS | _STRUCTURED:
            with contextlib.suppress(ValueError):
                params[key] = json.loads(value.lower() if value in ("True", "False") else value)
    return params


def checked_content(
    params: Json, key: str = "text", limit: int = 4096, required: bool = True
) -> Json:
    """Validate text (or a caption) and keyboard; return them as Message fields."""
    entities_key = "entities" if key == "text" else "caption_entities"
    source = str(params.get(key, ""))
    try:
        text, entities = render(source, params.get("parse_mode"), params.get(entities_key))
    except MarkupError as error:
        raise bad_request(f"can't parse entities: {error}") from None
    if required and not text.strip():
        raise bad_request("message text is empty")
    if utf16_len(text.strip()) > limit:
        raise bad_request("message is too long" if key == "text" else "message caption is too long")
    if len(entities) > 100:
        raise bad_request("too many entities")  # Telegram itself drops the rest, silently.
    fields = {key: text.rstrip() if entities else text.strip(), entities_key: entities}
    return {name: value for name, value in fields.items() if value} | checked_keyboard(params)


def checked_keyboard(params: Json) -> Json:
    rows = (params.get("reply_markup") or {}).get("inline_keyboard") or []
    if any(len(button.get("callback_data", "").encode()) > 64 for row in rows for button in row):
        raise bad_request("BUTTON_DATA_INVALID")
    return {"reply_markup": {"inline_keyboard": rows}} if rows else {}


def check_photo(data: bytes) -> None:
    if len(data) > 10 * 2**20:
        raise bad_request("file is too big for a photo")
    try:
        short, long = sorted(Image.open(io.BytesIO(data)).size)
    except OSError:
        raise bad_request("IMAGE_PROCESS_FAILED") from None
    if short + long > 10_000 or long > 20 * short:
        raise bad_request("PHOTO_INVALID_DIMENSIONS")

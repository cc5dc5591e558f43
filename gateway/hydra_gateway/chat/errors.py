"""Sorting a model server's errors into wait, refresh, shrink or stop."""

import re

from hydra_channels.quoting import shorten
from hydra_gateway.chat.provider import ChatError, Remedy

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|too (long|large)|too many tokens|maximum.{0,30}tokens"
    r"|reduce the length|exceeds?.{0,40}(limit|context|characters|tokens)",
    re.IGNORECASE,
)
_OUT_OF_CREDIT = re.compile(r"insufficient[ _]quota|current quota|credit|billing", re.IGNORECASE)


def sort_error(status: int, reason: str, retry_after: str = "") -> ChatError:
    said = f"{status}: {reason}" if reason else str(status)
    if status == 402 or (status == 429 and _OUT_OF_CREDIT.search(reason)):
        return ChatError(Remedy.STOP, f"The chat model's quota is used up ({said}).")
    if status in (401, 403):
        return ChatError(Remedy.REFRESH, f"The chat server refused the key ({said}).")
    if status == 413 or (status != 429 and _TOO_LONG.search(reason)):
        return ChatError(Remedy.SHRINK, f"That is too long for the chat model ({said}).")
    if status in (408, 409, 429) or status >= 500:
        wait = float(retry_after) if retry_after.isdecimal() else None
        return ChatError(Remedy.WAIT, f"The chat server is busy or down ({said}).", wait)
    hint = (
        " Check HYDRA_CHAT_BASE_URL and HYDRA_CHAT_MODEL." if status < 400 or status == 404 else ""
    )
    return ChatError(Remedy.STOP, f"The chat server refused the request ({said}).{hint}")


def reason_in(body: object) -> str:
    """Servers nest their explanation differently."""
    while isinstance(body, dict):
        body = body.get("error") or body.get("message") or body.get("detail") or ""
    return shorten(str(body), 2000)

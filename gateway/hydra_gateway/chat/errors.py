"""Sorting a model server's errors into wait, refresh, shrink or stop."""

import re

from hydra_channels.quoting import shorten
from hydra_gateway.chat.provider import ChatError, Remedy

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|too (long|large)|too many tokens|maximum.{0,30}tokens"
    r"|reduce the length|exceeds?.{0,40}(limit|context|characters|tokens)",
    re.IGNORECASE,
)
# Not in an address: a passing rate limit often comes with a link to the billing page.
_OUT_OF_CREDIT = re.compile(
    r"insufficient[ _]quota|current quota|(?<!/)(credit|billing)", re.IGNORECASE
)
_ACCOUNT_EMPTY = re.compile(r"credit balance|API usage limit", re.IGNORECASE)
_NO_IMAGES = re.compile(r"(?<![\w-])(images?|image_url|vision|multi-?modal)\b", re.IGNORECASE)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class Refusal(Exception):
    """What a server said, before it is sorted."""

    def __init__(self, status: int, reason: str, retry_after: str = "") -> None:
        self.status, self.reason, self.retry_after = status, reason, retry_after

    @classmethod
    def within_stream(cls, error: object) -> "Refusal":
        fields = error if isinstance(error, dict) else {}
        if not isinstance(status := fields.get("code"), int):
            status = _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
        return cls(status, reason_in(error))

    @property
    def is_unexplained(self) -> bool:
        """The request was disliked, and for none of the reasons known here."""
        known = (_TOO_LONG, _ACCOUNT_EMPTY, _NO_IMAGES)
        return self.status in (400, 422) and not any(each.search(self.reason) for each in known)

    def sorted(self) -> ChatError:
        return sort_error(self.status, self.reason, self.retry_after)


def sort_error(status: int, reason: str, retry_after: str = "") -> ChatError:
    said = f"{status}: {reason}" if reason else str(status)
    out_of_credit = (_OUT_OF_CREDIT if status == 429 else _ACCOUNT_EMPTY).search(reason)
    if status == 402 or out_of_credit:
        return ChatError(Remedy.STOP, f"The chat model's quota is used up ({said}).")
    if status in (401, 403):
        return ChatError(Remedy.REFRESH, f"The chat server refused the key ({said}).")
    if status == 413 or (status != 429 and _TOO_LONG.search(reason)):
        return ChatError(Remedy.SHRINK, f"That is too long for the chat model ({said}).")
    # Local servers answer 500 for a model that cannot see, and each retry would spend the budget.
    if status in (400, 404, 415, 422, 500) and _NO_IMAGES.search(reason):
        advice = "If this model cannot see, set HYDRA_VISION_MODEL to one that can."
        return ChatError(Remedy.STOP, f"The model refused the picture ({said}).", advice=advice)
    if status in (408, 409, 429) or status >= 500:
        wait = float(retry_after) if retry_after.isdecimal() else None
        return ChatError(Remedy.WAIT, f"The chat server is busy or down ({said}).", wait)
    return ChatError(Remedy.STOP, f"The chat server refused the request ({said}).")


def reason_in(body: object) -> str:
    """Servers nest their explanation differently."""
    while isinstance(body, dict):
        body = body.get("error") or body.get("message") or body.get("detail") or ""
    return shorten(str(body), 2000)

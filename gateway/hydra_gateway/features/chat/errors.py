"""Classifying a model server's errors by their remedy: wait, refresh, shrink or stop."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

from hydra_channels.escapes import shorten
from hydra_gateway.features.chat.provider import ChatError, Remedy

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
_RETRY_IN = re.compile(r"retry in (\d{1,9}(?:\.\d+)?)s\b")
_SAYS_NOTHING_OF_SIZE = (408, 429, 503, 504, 529)  # "Too long" is then about time.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "conflict_error": 409,
    "insufficient_quota": 402,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
}


class Refusal(Exception):
    """A server's error response, before it is classified."""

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
        """Whether the request was rejected for none of the reasons known here."""
        known = (_TOO_LONG, _ACCOUNT_EMPTY, _NO_IMAGES)
        return self.status in (400, 422) and not any(each.search(self.reason) for each in known)

    def sorted(self) -> ChatError:
        return classify_error(self.status, self.reason, self.retry_after)


def classify_error(status: int, reason: str, retry_after: str = "") -> ChatError:
    said = f"{status}: {reason}" if reason else str(status)
    wait = _wait_asked_for(reason, retry_after)
    # Gemini words a limit for the minute like a spent quota, but says when to come back.
    out_of_credit = status == 429 and wait is None and _OUT_OF_CREDIT.search(reason)
    if status == 402 or out_of_credit or _ACCOUNT_EMPTY.search(reason):
        return ChatError(Remedy.STOP, f"The chat model's quota is used up ({said}).")
    if "anthropic-workspace-id" in reason:
        advice = "Set ANTHROPIC_WORKSPACE_ID to the id in Claude's console, under Workspaces."
        return ChatError(Remedy.STOP, f"That key needs a workspace ({said}).", advice=advice)
    if status in (401, 403):
        return ChatError(Remedy.REFRESH, f"The chat server refused the key ({said}).")
    if status == 413 or (status not in _SAYS_NOTHING_OF_SIZE and _TOO_LONG.search(reason)):
        return ChatError(Remedy.SHRINK, f"That is too long for the chat model ({said}).")
    # Local servers answer 500 for a model that cannot see, and each retry would spend the budget.
    if status in (400, 404, 415, 422, 500) and _NO_IMAGES.search(reason):
        advice = "If this model cannot see, set HYDRA_VISION_MODEL to one that can."
        return ChatError(Remedy.STOP, f"The model refused the picture ({said}).", advice=advice)
    if status in (408, 409, 429) or status >= 500:
        return ChatError(Remedy.WAIT, f"The chat server is busy or down ({said}).", wait)
    return ChatError(Remedy.STOP, f"The chat server refused the request ({said}).")


def reason_in(body: object) -> str:
    """The explanation in an error's body, which each server nests differently."""
    passed_on = ""
    while isinstance(body, dict | list):
        if isinstance(body, list):
            body = body[0] if body else ""
            continue
        if isinstance(metadata := body.get("metadata"), dict):  # OpenRouter's, from its provider.
            passed_on = str(metadata.get("raw") or "")
        body = next(filter(None, map(body.get, ("error", "message", "detail"))), _located(body))
    return shorten(f"{body} {passed_on}", 2000)


def _located(complaint: dict[str, object]) -> str:
    """A FastAPI validation error as text: it names the field apart from the fault."""
    return f"{complaint['msg']} at {complaint.get('loc')}" if "msg" in complaint else ""


def _wait_asked_for(reason: str, retry_after: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after):
        return float(retry_after)
    if date := parsedate_tz(retry_after):
        return max(0, mktime_tz(date) - time.time())
    return float(found[1]) if (found := _RETRY_IN.search(reason)) else None

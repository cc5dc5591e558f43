"""What the Discord stand-in refuses, with Discord's error codes."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass, field

from tests.rig.discord_world import Channel, Json


class ApiError(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        self.status, self.body = status, {"code": code, "message": message}
        self.headers: dict[str, str] = {}


def invalid(reason: str) -> ApiError:
    return ApiError(400, 50035, f"Invalid Form Body: {reason}")


def too_fast(seconds: float) -> ApiError:
    error = ApiError(429, 0, "You are being rate limited.")
    error.body |= {"retry_after": seconds, "global": False}
    error.headers = {"Retry-After": str(math.ceil(seconds)), "X-RateLimit-Scope": "user"}
    return error


def require(channel: Channel, *permissions: str) -> None:
    denied = channel.guild.denied if channel.guild else set()
    if "View Channel" in denied:
        raise ApiError(403, 50001, "Missing Access")
    if denied.intersection(permissions):
        raise ApiError(403, 50013, "Missing Permissions")


def check_message(body: Json) -> None:
    content, rows, files = body.get("content") or "", body.get("components") or [], body["uploads"]
    if not (content.strip() or rows or files):
        raise ApiError(400, 50006, "Cannot send an empty message")
    if len(content) > 2000:
        raise invalid("content must be 2000 or fewer in length")
    if len(str(body.get("nonce", ""))) > 25:
        raise invalid("nonce must be 25 or fewer in length")
    if any(len(data) > 10 * 2**20 for data in files.values()):
        raise ApiError(413, 40005, "Request entity too large")
    if len(rows) > 5 or any(not 1 <= len(row["components"]) <= 5 for row in rows):
        raise invalid("components must be at most 5 rows of 1 to 5")
    buttons = [button for row in rows for button in row["components"]]
    if any(not 1 <= len(b["custom_id"]) <= 100 or not 1 <= len(b["label"]) <= 80 for b in buttons):
        raise invalid("a button's label or custom_id has a bad length")
    if len({button["custom_id"] for button in buttons}) < len(buttons):
        raise invalid("custom_id cannot be duplicated")


def check_commands(commands: list[Json]) -> None:
    if len(commands) > 100 or len({each["name"] for each in commands}) < len(commands):
        raise invalid("too many commands, or two with one name")
    for each in (*commands, *(option for c in commands for option in c.get("options", ()))):
        if not re.fullmatch(r"[-_a-z0-9]{1,32}", each["name"]):
            raise invalid("bad command name")
        if not 1 <= len(each["description"]) <= 100:
            raise invalid("description must be 1 to 100 in length")


def pinged(body: Json, answered: Json | None) -> list[str]:
    """Without `allowed_mentions`, every mention notifies."""
    allowed = body.get("allowed_mentions", {"parse": ["everyone", "users", "roles"]})
    patterns = {"everyone": r"@everyone|@here", "users": r"<@!?\d+>", "roles": r"<@&\d+>"}
    content = body.get("content") or ""
    found = [ping for kind in allowed["parse"] for ping in re.findall(patterns[kind], content)]
    if answered and allowed.get("replied_user", "allowed_mentions" not in body):
        found.append(answered["author"]["id"])
    return found


@dataclass
class Window:
    """So many calls in a window that opens with the first of them."""

    calls: int
    seconds: float
    _open: dict[object, tuple[float, int]] = field(default_factory=dict)

    def admit(self, bucket: str, channel: object = None) -> dict[str, str]:
        now = time.monotonic()
        ends, used = self._open.get((bucket, channel), (0, 0))
        if now >= ends:
            ends, used = now + self.seconds, 0
        if used >= self.calls:
            raise too_fast(ends - now)
        self._open[bucket, channel] = (ends, used + 1)
        return {
            "X-RateLimit-Bucket": bucket,
            "X-RateLimit-Limit": str(self.calls),
            "X-RateLimit-Remaining": str(self.calls - used - 1),
            "X-RateLimit-Reset-After": f"{ends - now + 0.001:.3f}",
        }

"""Parsers of settings' values.

Each returns a typed value, or raises ValueError with the fix and without the value.
"""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

LOG_LEVELS = ("debug", "info", "warning", "error")
PROVIDERS = ("openai", "copilot", "claude", "agent")
SENDER_IDS = {"telegram": r"\d+", "discord": r"\d+", "slack": r"[UW][A-Z0-9]+"}


class PartlyWrong(ValueError):
    """A list has some bad items. The good ones still count."""

    def __init__(self, fix: str, rest: object) -> None:
        super().__init__(fix)
        self.rest = rest


def telegram_token(value: str) -> str:
    if not re.fullmatch(r"\d+:[\w-]+", value, re.ASCII):
        raise ValueError("should look like 123456:ABC-def. Copy it from @BotFather")
    return value


def slack_bot_token(value: str) -> str:
    if not key(value).startswith("xoxb-"):
        raise ValueError("should start with xoxb-. Copy it from OAuth & Permissions")
    return value


def slack_app_token(value: str) -> str:
    if not key(value).startswith("xapp-"):
        raise ValueError("should start with xapp-. Make one under Basic Information")
    return value


def snowflake(value: str) -> int:
    if not value.isdecimal():
        raise ValueError("should be a number. With Developer Mode on, use Copy Server ID")
    return int(value)


def names(value: str) -> tuple[str, ...]:
    return tuple(name for item in value.split(",") if (name := item.strip()))


def key(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("holds a space or a character that no key has. Copy it again")
    return value


def url(value: str) -> str:
    try:
        parts = urlsplit(value)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", value):
        raise ValueError("should be an address that starts with http:// or https://")
    return value.rstrip("/")


def telegram_url(value: str) -> str:
    return url(value).removesuffix("/bot")


def chat_url(value: str) -> str:
    return url(value).removesuffix("/chat/completions")


def path(value: str) -> Path:
    try:
        return Path(value).expanduser().resolve()
    except RuntimeError:
        raise ValueError("should be a path on this machine") from None


def folder(value: str) -> Path:
    try:
        if not path(value).is_dir():
            raise ValueError("should be a folder that exists")
    except OSError as error:
        raise ValueError(f"should be a folder that Hydra can reach ({error.strerror})") from None
    return path(value)


def port(value: str) -> int:
    if not value.isdecimal() or not 0 <= int(value) < 65536:
        raise ValueError("should be a number up to 65535, or blank for any free port")
    return int(value)


def count(value: str) -> int:
    if not value.isdecimal():
        raise ValueError("should be a whole number, such as 50")
    return int(value)


def dollars(value: str) -> float:
    if not (found := re.fullmatch(r"\$?\s*(\d{1,9}(?:[.,]\d{1,2})?|\.\d{1,2})\s*\$?", value)):
        raise ValueError("should be an amount of dollars, such as 5 or 2.50")
    return float(found[1].replace(",", "."))


def switch(value: str) -> bool:
    if value.lower() not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("should be true or false")
    return value.lower() in ("true", "on", "yes", "1")


# People say EST all year, but the zone of that name has no summer time. CST and IST name several.
_SPOKEN_ZONES = {
    **dict.fromkeys(("est", "edt", "et", "eastern"), "America/New_York"),
    **dict.fromkeys(("cdt", "ct", "central"), "America/Chicago"),
    **dict.fromkeys(("mst", "mdt", "mt", "mountain"), "America/Denver"),
    **dict.fromkeys(("pst", "pdt", "pt", "pacific"), "America/Los_Angeles"),
    **dict.fromkeys(("cet", "cest"), "Europe/Brussels"),
    **dict.fromkeys(("bst", "uk"), "Europe/London"),
}


def zone(value: str) -> ZoneInfo:
    wanted = value.strip().replace(" ", "_")
    wanted = _SPOKEN_ZONES.get(wanted.lower().removesuffix("_time"), wanted)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if "/" in wanted and not wanted.islower():
            return ZoneInfo(wanted)
    names = sorted(available_timezones())
    for ending in (wanted.lower(), f"/{wanted.lower()}"):  # A city alone will do.
        for name in names:
            if name.lower() == ending or (ending.startswith("/") and name.lower().endswith(ending)):
                return ZoneInfo(name)
    raise ValueError("should be the name of a time zone, such as Europe/Berlin")


def providers(value: str) -> tuple[str, ...]:
    chosen = tuple(dict.fromkeys(_items(value.lower())))
    if not set(chosen) <= set(PROVIDERS):
        raise ValueError(f"should list some of {', '.join(PROVIDERS)}, with commas between")
    return chosen


def log_level(value: str) -> str:
    if value.lower() not in LOG_LEVELS:
        raise ValueError(f"should be one of {', '.join(LOG_LEVELS)}")
    return value.lower()


def command_line(value: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value))
    except ValueError:
        raise ValueError("has a quote that is never closed") from None


def variable_names(value: str) -> tuple[str, ...]:
    names = _items(value)
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in names):
        raise ValueError("should be names of variables, with commas between and no values")
    return names


def senders(value: str) -> frozenset[str]:
    found, wrong = set(), []
    for position, item in enumerate(_items(":".join(map(str.strip, value.split(":")))), start=1):
        channel, _, sender = item.rpartition(":")
        channel, sender = channel.lower() or "telegram", sender.upper()
        if channel in SENDER_IDS and re.fullmatch(SENDER_IDS[channel], sender, re.ASCII):
            found.add(f"{channel}:{sender}")
        else:
            wrong.append(str(position))
    if wrong:
        raise PartlyWrong(
            f"should be ids such as telegram:123, and entry {', '.join(wrong)} is not. "
            "A user name will not do; message the bot and it tells you your id",
            frozenset(found),
        )
    return frozenset(found)


def _items(value: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", value))

"""A login, and the file that keeps it."""

import json
import logging
import os
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from hydra_channels.frozen import frozen
from hydra_gateway.base.disk import flush_to_disk
from hydra_gateway.base.settings import Settings

log = logging.getLogger(__name__)

PUBLIC_SITE = "https://github.com"
AUTO = "auto"
"""In place of a model, lets GitHub choose. Every plan has it, and some have nothing else."""


class Source(StrEnum):
    """Where a token came from, in the words that /copilot-status uses."""

    APP = "your own GitHub app"
    CLI = "the Copilot CLI"
    OPENCODE = "OpenCode"
    SETTING = "COPILOT_GITHUB_TOKEN"


@frozen
class Login:
    source: Source
    site: str
    token: str
    account: str = ""
    expires_at: float | None = None
    refresh_token: str = ""
    client_id: str = ""

    __repr__ = object.__repr__  # It holds secrets.


class DeviceCode(NamedTuple):
    link: str
    code: str


class LoginError(Exception):
    """Logging in failed. The text is one plain line."""


def site_of(settings: Settings) -> str:
    api = urlsplit(settings.github_url)
    if api.netloc == "api.github.com" or api.netloc.endswith(".ghe.com"):
        return f"https://{api.netloc.removeprefix('api.')}"
    return f"{api.scheme}://{api.netloc}"


def copilot_folder(settings: Settings) -> Path:
    return settings.home / "copilot"


def read_login(settings: Settings) -> Login | None:
    """The stored login. None also for another site's, so that its token cannot go to this one."""
    try:
        fields = json.loads(_file(settings).read_text())
        login = Login(**fields | {"source": Source[fields["source"]]})
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError):
        log.warning("%s cannot be read, so Copilot needs a new login", _file(settings))
        return None
    return login if login.site == site_of(settings) else None


def write_login(settings: Settings, login: Login) -> None:
    copilot_folder(settings).mkdir(mode=0o700, exist_ok=True)
    unfinished = _file(settings).with_suffix(".new")
    with open(unfinished, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump(asdict(login) | {"source": login.source.name}, file)
        file.flush()
        flush_to_disk(file.fileno())
    unfinished.replace(_file(settings))


def delete_login(settings: Settings) -> None:
    _file(settings).unlink(missing_ok=True)


def _file(settings: Settings) -> Path:
    return copilot_folder(settings) / "login.json"

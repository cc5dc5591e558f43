"""How each subject is configured and started, in a fresh HOME, against the two stand-ins.

Peers live in the directory named by RIG_PEERS: the virtual environments ``nanobot/``
and ``hermes/``, the npm prefix ``openclaw/``, a Node.js prefix ``node/``, and ``tiktoken/``, a
filled tiktoken cache. Subjects inherit nothing from the caller's environment but PATH.
"""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.rig.model import MODEL
from tests.rig.process import Launch

_LAUNCHERS = Path(__file__).resolve().parent / "launchers"


@dataclass(frozen=True)
class Setting:
    """Everything a subject has to be told."""

    home: Path
    telegram_url: str
    token: str
    model_url: str
    api_key: str
    users: list[int]

    def env(self, **extra: str) -> dict[str, str]:
        base = {"HOME": str(self.home), "TMPDIR": self.folder("tmp"), "PATH": os.environ["PATH"]}
        return base | {"LANG": "C.UTF-8", "DO_NOT_TRACK": "1"} | extra

    def folder(self, name: str) -> str:
        (self.home / name).mkdir(exist_ok=True)
        return str(self.home / name)

    def write(self, name: str, content: Any) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=1))


def _peer(path: str) -> str:
    if "RIG_PEERS" not in os.environ:
        raise SystemExit("Set RIG_PEERS to the directory that holds the installed peers.")
    found = Path(os.environ["RIG_PEERS"]).absolute() / path
    if not found.exists():
        raise SystemExit(f"Not installed: {found}")
    return str(found)


def _python(venv: str, launcher: str, *args: str) -> list[str]:
    return [_peer(f"{venv}/bin/python"), str(_LAUNCHERS / launcher), *args]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _hydra_env(s: Setting) -> dict[str, str]:
    return s.env(
        HYDRA_HOME=str(s.home),
        TELEGRAM_BOT_TOKEN=s.token,
        TELEGRAM_API_URL=s.telegram_url,
        HYDRA_OWNER_IDS=",".join(f"telegram:{user}" for user in s.users),
        HYDRA_CHAT_BASE_URL=s.model_url,
        HYDRA_CHAT_API_KEY=s.api_key,
        HYDRA_CHAT_MODEL=MODEL,
        HYDRA_WORKDIR=s.folder("work"),
    )


def hydra(s: Setting) -> Launch:
    name = os.environ.get("RIG_HYDRA", Path(sys.executable).with_name("hydra-bot"))
    if not (executable := shutil.which(name)):
        raise SystemExit(f"Not found: {name}. Set RIG_HYDRA to the hydra-bot executable.")
    return Launch([str(Path(executable).absolute()), "run"], _hydra_env(s))


def floor(s: Setting) -> Launch:
    return Launch([sys.executable, str(_LAUNCHERS / "floor_bot.py")], _hydra_env(s))


def nanobot(s: Setting) -> Launch:
    """With an edit interval at which it provoked no 429, and the most send retries it allows."""
    return _nanobot(s, edit_interval=2.0, retries=10)


def nanobot_stock(s: Setting) -> Launch:
    """With its default edit interval and send retries."""
    return _nanobot(s, edit_interval=0.6, retries=3)


def _nanobot(s: Setting, *, edit_interval: float, retries: int) -> Launch:
    telegram = {
        "enabled": True,
        "token": s.token,
        "allowFrom": [str(user) for user in s.users],
        "streaming": True,
        "streamEditInterval": edit_interval,
    }
    defaults = {"model": MODEL, "provider": "custom", "dream": {"enabled": False}}
    config = {
        "agents": {"defaults": defaults},
        "providers": {"custom": {"apiKey": s.api_key, "apiBase": s.model_url}},
        "channels": {
            "telegram": telegram,
            "websocket": {"enabled": False},
            "sendMaxRetries": retries,
        },
        "gateway": {"host": "127.0.0.1", "port": _free_port(), "heartbeat": {"enabled": False}},
    }
    s.write(".nanobot/config.json", config)
    env = s.env(TELEGRAM_API_URL=s.telegram_url, TIKTOKEN_CACHE_DIR=_peer("tiktoken"))
    return Launch(_python("nanobot", "run_nanobot.py", "gateway"), env)


def hermes(s: Setting) -> Launch:
    """The streaming settings under which it provoked no 429 and kept a long reply whole."""
    return _hermes(s, {"transport": "edit", "edit_interval": 2.0, "buffer_threshold": 100_000})


def hermes_stock(s: Setting) -> Launch:
    """Streaming switched on and otherwise left at its defaults (drafts, 0.8 s)."""
    return _hermes(s, {})


def _hermes(s: Setting, streaming: dict[str, Any]) -> Launch:
    urls = {"base_url": f"{s.telegram_url}/bot", "base_file_url": f"{s.telegram_url}/file/bot"}
    config = {
        "model": {
            "provider": "custom",
            "default": MODEL,
            "base_url": s.model_url,
            "api_key": s.api_key,
            "context_length": 200_000,
        },
        "platforms": {"telegram": {"enabled": True, "extra": urls}},
        "streaming": {"enabled": True} | streaming,
        "display": {"busy_input_mode": "queue"},
        "auxiliary": {"title_generation": {"enabled": False}},
        "memory": {"nudge_interval": 0},
        "skills": {"creation_nudge_interval": 0},
        "curator": {"enabled": False},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    s.write(".hermes/config.yaml", config)  # JSON is YAML.
    s.write(".hermes/models_dev_cache.json", {"rig": {"models": {}}})  # Fresh cache: no fetch.
    env = s.env(
        TELEGRAM_BOT_TOKEN=s.token,
        TELEGRAM_ALLOWED_USERS=",".join(map(str, s.users)),
        TELEGRAM_HOME_CHANNEL=str(s.users[-1]),
        HERMES_TELEGRAM_DISABLE_FALLBACK_IPS="1",
        HERMES_TELEGRAM_TEXT_BATCH_DELAY_SECONDS="0.08",  # Its minimum.
    )
    return Launch(_python("hermes", "run_hermes.py", "gateway", "run"), env)


def openclaw(s: Setting) -> Launch:
    model = {"id": MODEL, "name": MODEL, "contextWindow": 200_000, "maxTokens": 8192}
    provider = {"baseUrl": s.model_url, "apiKey": s.api_key, "api": "openai-completions"}
    config = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": _free_port(),
            "auth": {"mode": "token", "token": "rig-loopback-gateway-token"},
            "controlUi": {"enabled": False},
        },
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "models": {
            "mode": "replace",
            "catalogRefresh": {"enabled": False},
            "providers": {"rig": provider | {"models": [model]}},
        },
        "agents": {
            "defaults": {
                "model": {"primary": f"rig/{MODEL}"},
                "skipBootstrap": True,
                "heartbeat": {"every": "0m"},
            }
        },
        "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
        "session": {"dmScope": "per-channel-peer"},
        "messages": {"inbound": {"debounceMs": 0}},
        "channels": {
            "telegram": {
                "enabled": True,
                "botToken": s.token,
                "apiRoot": s.telegram_url,
                "dmPolicy": "allowlist",
                "allowFrom": [str(user) for user in s.users],
                "streaming": {"mode": "partial"},
            }
        },
    }
    s.write(".openclaw/openclaw.json", config)
    env = s.env(
        PATH=_peer("node/bin") + os.pathsep + os.environ["PATH"],
        OPENCLAW_DISABLE_BONJOUR="1",
        OPENCLAW_NO_AUTO_UPDATE="1",
        OPENCLAW_NO_RESPAWN="1",
    )
    entry = _peer("openclaw/node_modules/openclaw/openclaw.mjs")
    return Launch([_peer("node/bin/node"), entry, "gateway", "run"], env)


def is_rival(subject: str) -> bool:
    return subject not in ("hydra", "floor")


SUBJECTS: dict[str, Callable[[Setting], Launch]] = {
    subject.__name__: subject
    for subject in (hydra, floor, nanobot, nanobot_stock, hermes, hermes_stock, openclaw)
}
